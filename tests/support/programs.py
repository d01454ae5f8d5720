"""Programs that scripts/install-programs puts on PATH or into the virtual environment."""

import os
import shutil
import sys
from pathlib import Path

import pytest


def program(name):
    """Its path. The test is skipped if it is missing."""
    folders = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path(), "/usr/sbin"])
    return shutil.which(name, path=folders) or pytest.skip(
        f"needs {name}: scripts/install-programs tests"
    )
