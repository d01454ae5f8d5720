"""A store of files in an S3 bucket."""

import contextlib
import logging
import secrets

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from dd_crawler.errors import UserError
from dd_crawler.media.options import MediaOptions

_CONFIG = Config(
    connect_timeout=5,
    retries={"mode": "standard", "total_max_attempts": 3},
    max_pool_connections=32,  # as many as asyncio has threads
    request_checksum_calculation="when_required",  # many S3 servers know no trailing checksums
)


class Bucket:
    def __init__(self, options: MediaOptions) -> None:
        logging.getLogger("botocore").setLevel(logging.INFO)  # its debug lines show tokens
        self.location = options.files_store.rstrip("/")
        self._bucket, _, self._prefix = f"{self.location}/".removeprefix("s3://").partition("/")
        try:
            self._client = boto3.client(
                "s3",
                aws_access_key_id=options.aws_access_key_id or None,
                aws_secret_access_key=options.aws_secret_access_key or None,
                aws_session_token=options.aws_session_token or None,
                endpoint_url=options.aws_endpoint_url or None,
                region_name=options.aws_region_name or None,
                config=_CONFIG,
            )
        except (BotoCoreError, ValueError) as error:
            raise self._unwritable(error) from None
        probe = f".probe-{secrets.token_hex(4)}"
        self.put(probe, b"")
        with contextlib.suppress(BotoCoreError, ClientError):  # the key may only allow writing
            self._client.delete_object(Bucket=self._bucket, Key=self._prefix + probe)

    def put(self, name: str, body: bytes) -> str:
        # With no content type, a browser that opens a crawled SVG from the bucket runs no script.
        try:
            self._client.put_object(Bucket=self._bucket, Key=self._prefix + name, Body=body)
        except (BotoCoreError, ClientError) as error:
            raise self._unwritable(error) from None
        return f"{self.location}/{name}"

    def get(self, stored_url: str) -> bytes | None:
        key = self._prefix + stored_url.rpartition("/")[2]
        try:
            return bytes(self._client.get_object(Bucket=self._bucket, Key=key)["Body"].read())
        except (BotoCoreError, ClientError):  # the key may only allow writing
            return None

    def _unwritable(self, error: Exception) -> UserError:
        code = error.response["Error"].get("Code") if isinstance(error, ClientError) else None
        return UserError(
            f"Cannot write to FILES_STORE {self.location} ({code or str(error).splitlines()[0]}): "
            "check the bucket and the AWS_ settings, then run the same command again"
        )
