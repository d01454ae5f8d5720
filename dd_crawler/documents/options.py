from dataclasses import dataclass

from dd_crawler.options.declare import Components, OptionGroup, option


@dataclass(frozen=True)
class DocumentOptions(OptionGroup):
    """PDFs and plain text"""

    order = 55

    documents_enabled: bool = option(True, "Read PDFs and plain text as pages.")
    pdf_max_pages: int = option(5000, "A PDF with more pages is not read. 0 is no limit.")
    pdf_timeout: float = option(30, "Seconds of CPU time for reading one PDF.", least=0.01)

    def components(self) -> Components:
        if not self.documents_enabled:
            return {}
        return {
            # One goes before the browser's middleware on the way out, and one on the way back.
            "DOWNLOADER_MIDDLEWARES": {
                "dd_crawler.documents.middleware.AcceptDocumentsMiddleware": 590,
                "dd_crawler.documents.middleware.ReadDocumentsMiddleware": 650,
            }
        }
