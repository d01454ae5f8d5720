"""How much memory this process and its children can have."""

import contextlib
import os
from pathlib import Path


def total_memory(root: Path = Path("/")) -> int:
    """The machine's bytes, or fewer if a control group limits them, as a container's does."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in _limit_files(root):
        with contextlib.suppress(OSError, ValueError):  # no such group here, or "max"
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(root: Path) -> list[Path]:
    """Those of this process's groups and of all above them, in both versions of cgroups."""
    memberships, files = root / "proc/self/cgroup", []
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, path = line.split(":", 2)
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        group = Path(path.lstrip("/"))
        files += [root / "sys/fs/cgroup" / controllers / g / name for g in (group, *group.parents)]
    return files
