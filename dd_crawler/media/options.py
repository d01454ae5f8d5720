from dataclasses import dataclass

from dd_crawler.options.declare import Components, OptionGroup, option

_DOCUMENTS = "pdf doc docx odt xls xlsx ods ppt pptx odp epub ps"
_IMAGES = "avif gif jpeg jpg png svg tif webp"
FILE_KINDS = {"documents": _DOCUMENTS, "images": _IMAGES, "all": f"{_DOCUMENTS} {_IMAGES}"}


@dataclass(frozen=True)
class MediaOptions(OptionGroup):
    """Images and documents"""

    order = 65

    files_store: str = option(
        "", "A folder, or `s3://bucket/prefix`, that gets each page's images and documents."
    )
    files_images: bool = option(True, "Save the images that a page shows.")
    files_endings: tuple[str, ...] = option(
        tuple(f".{ending}" for ending in FILE_KINDS["all"].split()),
        "Save the target of a link if its path ends so, or it is served as such a file.",
    )
    files_per_page: int = option(500, "The most files from one page.", least=1)
    files_maxsize: int = option(50 * 2**20, "The largest file in bytes. 0 is no limit.")
    files_any_site: bool = option(
        False, "Under `DOMAIN_LIMIT`, also save the documents that a page links to on other sites."
    )
    files_patience: float = option(
        120,
        "Seconds without an answer after which a site's files are left out for as long again.",
        least=0.1,
    )
    aws_access_key_id: str = option("", "For S3. Empty means what boto3 finds.", secret=True)
    aws_secret_access_key: str = option("", "The key's secret.", secret=True)
    aws_session_token: str = option("", "The token of a temporary key.", secret=True)
    aws_endpoint_url: str = option("", "The address of an S3 server other than Amazon's.")
    aws_region_name: str = option("", "The bucket's region.")

    @property
    def endings(self) -> tuple[str, ...]:
        return tuple(f".{ending.lower().lstrip('*.')}" for ending in self.files_endings)

    def components(self) -> Components:
        if not self.files_store:
            return {}
        return {
            "SPIDER_MIDDLEWARES": {"dd_crawler.media.middleware.MediaMiddleware": 900},
            "DOWNLOADER_MIDDLEWARES": {
                "dd_crawler.media.documents.FileItemMiddleware": 60,
                "dd_crawler.media.documents.StoredDocumentMiddleware": 595,
                "dd_crawler.media.documents.SaveDocumentMiddleware": 660,
            },
        }
