PYTHON ?= python3
BIN := .venv/bin
# The release that the committed records were made with. Any from 2.4 on can be named here.
TORCH ?= torch==2.13.0

.PHONY: setup study figures test lint

setup: .venv/installed

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)'
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

study: setup
	$(BIN)/simor run $(or $(PROFILE),demo)

figures: setup
	$(BIN)/simor figures $(or $(PROFILE),laptop)

test: setup
	$(BIN)/pytest

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
