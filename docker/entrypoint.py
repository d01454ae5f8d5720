#!/usr/bin/env python3
"""The image's entrypoint. With no command it is a worker; any other goes to dd-crawler.

It works on the current folder, and reads the variables that docs/docker.md lists.
"""

import os
import shlex
import socket
import subprocess
import sys
from pathlib import Path

MODELS = {"clf": "Q.joblib", "page_clf": "page_clf.joblib"}
# Each setting, and the variable that gives it.
SETTINGS = {
    "REDIS_URL": "REDIS_URL",
    "CRAWL_NAME": "CRAWL_NAME",
    "HTTP_PROXY": "DD_ONION_PROXY",
    "BROWSER_SANDBOX": "DD_BROWSER_SANDBOX",
}


def allows_sandbox() -> bool:
    """Tries what Chromium's sandbox does: new namespaces, and a chroot in them."""
    trial = ["unshare", "--map-root-user", "--pid", "--net", "--fork", "--root=/", "true"]
    if subprocess.call(trial, stderr=subprocess.DEVNULL) == 0:
        return True
    print(
        "This container refuses user namespaces, so Chromium has no sandbox: see docs/docker.md",
        file=sys.stderr,
    )
    return False


def shared_settings() -> list[str]:
    given = {setting: os.environ.get(variable) for setting, variable in SETTINGS.items()}
    if given["BROWSER_SANDBOX"] == "auto":
        given["BROWSER_SANDBOX"] = str(allows_sandbox())
    return [f"--set={setting}={value}" for setting, value in given.items() if value]


def worker_arguments() -> list[str]:
    name = os.environ.get("HOSTNAME") or socket.gethostname()
    models = {argument: file for argument, file in MODELS.items() if Path(file).is_file()}
    spider = os.environ.get("DD_SPIDER") or ("deepdeep" if models else "dd_crawler")
    arguments = [spider, "-a", "seeds=seeds.txt"]
    if spider == "deepdeep":
        for argument, file in models.items():
            arguments += ["-a", f"{argument}={file}"]
    try:
        extra = shlex.split(os.environ.get("DD_ARGS", ""))
    except ValueError as error:
        sys.exit(f"Cannot read DD_ARGS ({error}): quote it as you would in a shell.")
    return [
        *arguments,
        *("-o", f"gzip:out/{name}_items.jl"),
        "--set=FEED_TEMPDIR=out",
        f"--set=LOG_FILE=out/{name}.log",
        f"--set=RESPONSE_LOG_FILE=out/{name}.log.jl",
        *extra,
    ]


def main(given: list[str]) -> None:
    if not given or given[0].startswith("-"):
        try:
            Path("out").mkdir(exist_ok=True)
        except OSError as error:
            sys.exit(f"Cannot make the folder out ({error.strerror}): mount one at /crawl/out.")
        if not os.access("out", os.W_OK):
            sys.exit(f"User {os.getuid()} cannot write to out: set DD_UID and DD_GID to its owner.")
        given = ["crawl", *worker_arguments(), *given]
    command, *arguments = given
    # -P keeps a checkout in the current folder from standing in for the installed package.
    python = [sys.executable, "-P", "-m", "dd_crawler"]
    # Taking this process's place, the worker gets Docker's SIGTERM itself.
    os.execv(sys.executable, [*python, command, *shared_settings(), *arguments])


if __name__ == "__main__":
    main(sys.argv[1:])
