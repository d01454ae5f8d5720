"""Starts `dd-crawler` by forking a Python that has done its imports already.

Imports are four fifths of a small crawl's CPU time. A forked command is still a process of its
own, with its own arguments, folder, environment, signals and exit status.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import subprocess
import sys
import threading
import time
import traceback
from pathlib import Path

ROOT = Path(__file__).parents[2]
# Imported ahead, each with its modules. None may install Twisted's reactor, or start a thread that
# a fork would lose, as gRPC and ONNX Runtime do.
PACKAGES = ("dd_crawler", "scrapy.commands", "scrapy.downloadermiddlewares")
MODULES = ("twisted.internet.asyncioreactor", "uvloop", "autopager", "formasaurus", "rich.live")
LEFT_OUT = ("dd_crawler.__main__", "dd_crawler.url_store", "dd_crawler.server.mcp_server")

_lock = threading.Lock()


class Forked:
    """The part of `subprocess.Popen` that the tests use."""

    def __init__(self, arguments, cwd, env, stdout, stderr):
        self.args, self.returncode = arguments, None
        self.pid = _ask("fork", arguments, cwd, env, stdout, stderr)

    def poll(self):
        if self.returncode is None:
            self.returncode = _ask("poll", self.pid)
        return self.returncode

    def wait(self, timeout=float("inf")):
        deadline = time.monotonic() + timeout
        while self.poll() is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.02)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


@functools.cache
def _server():
    """It ends when its input does, and so with the tests."""
    command = [sys.executable, "-m", __name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen(command, cwd=ROOT, text=True, **pipes)


def _ask(*request):
    with _lock:
        server = _server()
        print(json.dumps(request, default=os.fspath), file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())


def _import_ahead():
    gc.disable()
    for name in (*MODULES, *PACKAGES):
        importlib.import_module(name)
    for name in PACKAGES:
        for module in pkgutil.walk_packages(sys.modules[name].__path__, f"{name}."):
            if not module.name.startswith(LEFT_OUT):
                importlib.import_module(module.name)
    _build_tables()
    gc.freeze()
    gc.enable()


def _build_tables():
    """Those that each command would make on first use, and that depend on no setting."""
    from dd_crawler.focus.model.keywords import Keywords
    from dd_crawler.frontier import scripts
    from dd_crawler.urls import site_of_host

    Keywords(["bird"])
    scripts.commands()
    site_of_host("example.org")


def _serve():
    _import_ahead()
    statuses = {}
    for line in sys.stdin:
        verb, *arguments = json.loads(line)
        if verb == "fork":
            answer = os.fork() or _run_command(*arguments)
            statuses.pop(answer, None)  # of an earlier process with this id
        else:
            (pid,) = arguments
            if pid not in statuses and (ended := os.waitpid(pid, os.WNOHANG))[0]:
                statuses[pid] = os.waitstatus_to_exitcode(ended[1])
            answer = statuses.get(pid)
        print(json.dumps(answer), flush=True)


def _run_command(arguments, cwd, env, stdout, stderr):
    """What `python -m dd_crawler` does, less freeing each module at the end. It never returns."""
    for number, path in enumerate((os.devnull, stdout, stderr)):
        opened = os.open(path, os.O_RDWR)
        os.dup2(opened, number)
        os.close(opened)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.path.insert(0, cwd)
    sys.argv[1:] = arguments
    status = 0
    try:
        if Path("sitecustomize.py").exists():
            sys.modules.pop("sitecustomize", None)  # Debian's Python has its own
            importlib.import_module("sitecustomize")
        runpy.run_module("dd_crawler", run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        status = traceback.format_exc().rstrip()
    if not isinstance(status, int):
        print(status, file=sys.stderr)
        status = 1
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


if __name__ == "__main__":
    _serve()
