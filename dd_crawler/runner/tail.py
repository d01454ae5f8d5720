"""Following a growing file, as `tail -f` does."""

from pathlib import Path

_MAX_READ = 2**22


class FileTail:
    """The lines that are added to a file from now on. The file need not exist yet."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._position = path.stat().st_size if path.exists() else 0

    def new_lines(self) -> list[bytes]:
        """Whole lines only, and a few megabytes at most: call it until it gives none."""
        try:
            with self.path.open("rb") as file:
                file.seek(self._position)
                block = file.read(_MAX_READ) + file.readline()
        except FileNotFoundError:
            return []
        whole = block[: block.rfind(b"\n") + 1]
        self._position += len(whole)
        return whole.splitlines()
