"""The feed formats that differ from Scrapy's own."""

import re
from typing import IO, Any

import orjson
from scrapy.exporters import BaseItemExporter, CsvItemExporter, XmlItemExporter
from scrapy.utils.serialize import ScrapyJSONEncoder

from dd_crawler.cells import inert

_JSON_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS | orjson.OPT_SERIALIZE_NUMPY
_NOT_XML = "[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]"
_NOT_IN_A_NAME = "[^A-Za-z0-9_.\\-\xc0-\xd6\xd8-\xf6\xf8-\xff\u0401-\u044f\u4e00-\u9fa5]"


class JsonLinesExporter(BaseItemExporter):
    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(dont_fail=True, **options)
        self._file = file
        self._encode_other = ScrapyJSONEncoder().default

    def export_item(self, item: Any) -> None:
        if self.fields_to_export or type(item) is not dict:
            item = dict(self.get_serialized_fields(item))
        self._file.write(orjson.dumps(item, default=self._encode_other, option=_JSON_OPTIONS))


class CsvExporter(CsvItemExporter):
    def serialize_field(self, field: Any, name: str, value: Any) -> Any:
        return inert(super().serialize_field(field, name, value))


class XmlExporter(XmlItemExporter):
    """One control character in a page, or one odd header name, would spoil the whole file."""

    def _export_xml_field(self, name: str, serialized_value: Any, depth: int) -> None:
        name = re.sub(_NOT_IN_A_NAME, "_", str(name))
        if not (name[:1].isalpha() or name.startswith("_")):
            name = f"_{name}"
        if isinstance(serialized_value, str):
            serialized_value = re.sub(_NOT_XML, "\ufffd", serialized_value)
        super()._export_xml_field(name, serialized_value, depth)
