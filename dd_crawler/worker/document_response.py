"""The response that carries a PDF or plain text to the spider."""

from typing import Any, Self

from scrapy.http import Response, TextResponse

from dd_crawler.extract.document import DocumentInfo


class DocumentResponse(TextResponse):
    """Its body is the document's text in UTF-8, and `original` is the body that the server sent."""

    attributes = (*TextResponse.attributes, "info", "original")

    def __init__(self, *args: Any, info: DocumentInfo, original: bytes, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.info = info
        self.original = original

    @classmethod
    def of(cls, response: Response, text: str, info: DocumentInfo) -> Self:
        body = text.encode(errors="replace")
        document = cls(
            response.url,
            response.status,
            body=body,
            encoding="utf-8",
            info=info,
            original=response.body,
        )
        document.headers = response.headers
        return document

    def replace(self, *args: Any, **kwargs: Any) -> Any:
        """Text that has been changed, as by blanking a secret, is not archived as it was."""
        is_changed = "body" in kwargs and not self.original.startswith(b"%PDF-")
        document = super().replace(*args, **kwargs)
        if is_changed:
            document.original = document.body
        return document
