#!/usr/bin/env python3
"""Shows the queues of the crawl that Compose runs. Takes the options of `queue_stats`."""

import sys

from compose_run import run

run("queue_stats", *sys.argv[1:])
