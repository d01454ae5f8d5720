PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip
# pip compiles what it installs, but not an editable package, and Python may be told not to.
COMPILE := $(BIN)/python -m compileall -q dd_crawler

.PHONY: demo test lint docs

demo: .venv/installed
	@scripts/install-programs redis
	@$(BIN)/python examples/demo.py

test: .venv/installed-all
	@scripts/install-programs redis tests
	@$(BIN)/python -c 'from dd_crawler.focus.model.embedder import fetch_model; fetch_model("")'
	@$(COMPILE)
	$(BIN)/pytest -q -n 3

lint: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/installed
	$(BIN)/python scripts/references.py

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12 ...")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/install-programs venv
	$(PYTHON) -m venv .venv

.venv/installed: setup.py requirements.txt | $(BIN)/python
	$(PIP) install -q -c requirements.txt -e .
	@$(COMPILE)
	@touch $@

.venv/installed-all: setup.py requirements.txt | $(BIN)/python
	$(PIP) install -q -c requirements.txt -e ".[all,dev]"
	@$(COMPILE)
	@touch $@ .venv/installed
