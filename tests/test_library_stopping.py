"""However a Python caller leaves a crawl, its processes and temporary files go."""

import os
import signal
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.cli import Cli
from tests.support.servers import wait_until
from tests.support.web import page

# `here` prints a line, and waits for one while the test looks at the processes.
START = """
import asyncio, os, sys, time, dd_crawler
def crawl(): return dd_crawler.crawl(sys.argv[1], delay=0.2)
def here(): print("here", flush=True); input()
"""
# After each of these the script is still running, and no process of the crawl may be.
LEAVING = {
    "break": "pages = crawl()\nfor page in pages: here(); break\nassert pages.ending.queued",
    "exception": """
try:
    for page in crawl(): here(); 1 / 0
except ZeroDivisionError as error: kept = error""",
    "ctrl-c": """
try:
    for number, page in enumerate(crawl()):
        if not number: here(); os.killpg(0, 2)
except KeyboardInterrupt: pass""",
    "collected": "pages = crawl(); next(pages); here(); del pages",
    "cancelled": """
async def consume():
    async for page in crawl():
        if not page.depth: here(); asyncio.current_task().cancel()
try: asyncio.run(consume())
except asyncio.CancelledError: pass""",
}


def parents():
    """The parent of each live process."""
    listed = subprocess.check_output(["ps", "-A", "-o", "pid=,ppid=,stat="], text=True)
    rows = (line.split() for line in listed.splitlines())
    return {int(pid): int(parent) for pid, parent, state in rows if state[0] != "Z"}


def descendants(pid, table):
    children = [child for child, parent in table.items() if parent == pid]
    return {*children, *(more for child in children for more in descendants(child, table))}


class Caller:
    def __init__(self, cli, seed, temporary):
        self._cli, self._seed, self.temporary = cli, seed, temporary

    def start(self, code):
        """Returns in mid-crawl."""
        self.process = self._cli.start(
            self._seed,
            program=("-c", START + code),
            env={"TMPDIR": str(self.temporary)},
            popen={"stdin": subprocess.PIPE, "start_new_session": True, "bufsize": 0},
        )
        self.wait_for_line(1)
        self.pids = descendants(self.process.popen.pid, parents())
        assert len(self.pids) >= 5  # the launcher, the run, its worker, Redis and its keeper
        assert len(list(self.temporary.iterdir())) == 1

    def wait_for_line(self, number):
        process = self.process
        wait_until(lambda: process.stdout.count("\n") >= number or process.popen.poll(), 120)
        assert process.popen.poll() is None, process.stderr

    def go_on(self):
        self.process.popen.stdin.write(b"\n")

    def leftovers(self):
        return [*(self.pids & parents().keys()), *self.temporary.iterdir()]


@pytest.fixture
def caller(tmp_path, web):
    words = ("".join(chr(97 + int(digit)) for digit in str(n)) for n in range(10**6))
    endless = web.site(lambda hit: page(f"/{next(words)}", f"/{next(words)}", text=hit.path))
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary, closing(Cli(tmp_path)) as cli:
        yield Caller(cli, endless("/"), Path(temporary))


@pytest.mark.parametrize("way", LEAVING)
def test_leaving_the_loop_stops_everything_before_the_program_goes_on(caller, way):
    caller.start(f"{LEAVING[way]}\nhere()")
    caller.go_on()
    caller.wait_for_line(2)
    assert caller.leftovers() == []
    assert caller.process.stderr == ""


def test_the_end_of_the_program_stops_everything(caller):
    caller.start("pages = crawl(); next(pages); here()")
    caller.go_on()
    assert caller.process.wait().stderr == ""
    assert caller.leftovers() == []


def test_a_killed_program_leaves_nothing_even_if_its_fork_lives_on(caller):
    caller.start("""
pages = crawl(); next(pages)
if not (fork := os.fork()): input(); os._exit(0)
print(fork, flush=True); time.sleep(600)""")
    caller.pids.remove(int(caller.process.stdout))
    caller.process.popen.kill()
    wait_until(lambda: not caller.leftovers(), 120)
    caller.go_on()


def test_a_crawl_that_is_killed_from_outside_raises(caller):
    caller.start("""
try:
    for page in crawl(): page.depth or here()
except dd_crawler.UserError as error: print(error, flush=True); input()""")
    table = parents()
    (run,) = (pid for pid in caller.pids if table.get(table.get(pid)) == caller.process.popen.pid)
    os.kill(run, signal.SIGKILL)
    caller.go_on()
    caller.wait_for_line(2)
    assert "ended from outside (Killed" in caller.process.stdout
    wait_until(lambda: not caller.leftovers())
