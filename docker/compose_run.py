"""Runs a dd-crawler command in a new container, so it also works once the workers have exited."""

import subprocess
import sys
from pathlib import Path
from typing import NoReturn


def run(*arguments: str) -> NoReturn:
    command = ["docker", "compose", "run", "--rm", "crawler", *arguments]
    try:
        sys.exit(subprocess.call(command, cwd=Path(__file__).absolute().parent.parent))
    except FileNotFoundError:
        sys.exit("docker is not on PATH: install Docker with its compose plugin.")
