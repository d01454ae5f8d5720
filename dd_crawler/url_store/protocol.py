"""The .proto's messages and methods. It is compiled at start, so no generated code can go stale."""

import os
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dd_crawler.errors import UserError

# gRPC reads these as it is imported. Otherwise it logs to stderr, and at each start of a browser.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

PROTO = Path(__file__).with_name("url_store.proto")
SERVICE = "dd_crawler.url_store.v1.UrlStore"
LARGEST_BATCH = 10_000


@cache
def methods() -> dict[str, tuple[Any, Any]]:
    """Each method's request class and reply class."""
    from google.protobuf.descriptor_pb2 import FileDescriptorSet
    from google.protobuf.descriptor_pool import DescriptorPool
    from google.protobuf.message_factory import GetMessageClass
    from grpc_tools import protoc

    pool = DescriptorPool()
    with TemporaryDirectory() as folder:
        compiled = Path(folder, "descriptors")
        protoc.main(["protoc", f"-I{PROTO.parent}", f"-o{compiled}", PROTO.name])
        pool.Add(FileDescriptorSet.FromString(compiled.read_bytes()).file[0])
    return {
        method.name: (GetMessageClass(method.input_type), GetMessageClass(method.output_type))
        for method in pool.FindServiceByName(SERVICE).methods
    }


def read_pem(path: str | None, label: str) -> bytes | None:
    """A file that has a CERTIFICATE or a PRIVATE KEY, or None if none is named."""
    if not path:
        return None
    try:
        pem = Path(path).expanduser().read_bytes()
    except OSError as error:
        raise UserError(f"Cannot read {path} ({error.strerror}): check the path") from None
    if f"{label}-----".encode() not in pem:
        raise UserError(f"{path} has no {label.lower()}: give a PEM file that has one")
    return pem
