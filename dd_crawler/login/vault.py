"""Encrypting what goes to Redis, which may be shared and is written to disk."""

import base64
import hashlib
import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from cryptography.fernet import Fernet, InvalidToken

from dd_crawler.errors import UserError
from dd_crawler.textfiles import open_text

_FORMAT = 1


class Vault:
    def __init__(self) -> None:
        phrase, self._source = os.environ.get("DD_CRAWLER_KEY", "").strip(), "DD_CRAWLER_KEY"
        if not phrase:
            path = _key_path()
            phrase, self._source = _read_or_make(path), str(path)
        # Any text will do as a key, so guessing it is made slow.
        key = hashlib.scrypt(os.fsencode(phrase), salt=b"dd-crawler", n=2**14, r=8, p=1)
        self._fernet, self._naming_key = Fernet(base64.urlsafe_b64encode(key[:32])), key[32:]

    def encrypt(self, value: Any) -> bytes:
        return self._fernet.encrypt(orjson.dumps([_FORMAT, value]))

    def decrypt(self, encrypted: bytes) -> Any:
        try:
            version, value = orjson.loads(self._fernet.decrypt(encrypted))
        except InvalidToken:
            raise UserError(
                f"This crawl's logins were not encrypted with the key in {self._source}: set "
                "DD_CRAWLER_KEY to the key of whoever first stored them (by default the text of "
                "their ~/.config/dd-crawler/key), or name that file in DD_CRAWLER_KEY_FILE"
            ) from None
        if version != _FORMAT:
            raise UserError(f"This crawl's logins are in format {version}: upgrade dd-crawler")
        return value

    def name_for(self, value: Any) -> str:
        """The same for equal values, and telling nothing of them."""
        return hmac.digest(self._naming_key, orjson.dumps(value), "sha256").hex()[:24]


def _key_path() -> Path:
    config = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    return Path(os.environ.get("DD_CRAWLER_KEY_FILE") or f"{config}/dd-crawler/key").expanduser()


def _read_or_make(path: Path) -> str:
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:  # mode 600
                print(secrets.token_urlsafe(32), file=draft, flush=True)
                with suppress(FileExistsError):  # of workers that start together, the first wins
                    os.link(draft.name, path)
    except OSError as error:
        raise UserError(
            f"Cannot make the key file {path} ({error.strerror}): set DD_CRAWLER_KEY, or "
            "DD_CRAWLER_KEY_FILE to a path that can be written"
        ) from None
    with open_text(path, "key file") as file:
        if phrase := file.read(4096).strip():
            return phrase
    raise UserError(f"The key file {path} is empty: put the key in it, or delete it")
