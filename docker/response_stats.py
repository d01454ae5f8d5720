#!/usr/bin/env python3
"""Sums up the response logs in ./out. Takes the options of `response_stat`."""

import sys

from compose_run import run

run("response_stat", "out", *sys.argv[1:])
