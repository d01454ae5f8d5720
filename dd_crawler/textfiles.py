"""Opening a text file that a user saved."""

import io
from pathlib import Path

from w3lib.encoding import read_bom

from dd_crawler.errors import UserError


def open_text(path: str | Path, what: str) -> io.TextIOWrapper:
    """UTF-8, or what a byte-order mark says. Other bytes read as U+FFFD, for callers to report.

    `what` names the file in an error, as in "seed file".
    """
    try:
        file = Path(path).expanduser().open("rb")
        encoding, mark = read_bom(file.peek(4))
    except OSError as error:
        raise UserError(
            f"Cannot read the {what} {path} ({error.strerror}): check the path"
        ) from None
    file.read(len(mark or b""))
    return io.TextIOWrapper(file, encoding or "utf-8", errors="replace")
