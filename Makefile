PYTHON ?= python3
BIN := .venv/bin
# The release that the committed records were made with, or the last one before it that this machine
# has. Any from 2.1 on can be named here.
TORCH ?= torch<=2.13.0
# An older system lacks the newest builds of many packages, and would compile them.
INSTALL := $(BIN)/pip install --quiet --prefer-binary

.PHONY: setup study lab figures records notebooks test lint bench gpu

setup: .venv/installed

# OpenNMT-py comes without its own pins, which hold torch below 2.3. Some of what it imports has no
# build for the newest Pythons, and the rest of the project works without it.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(INSTALL) '$(TORCH)' --editable '.[dev]'
	$(INSTALL) '$(TORCH)' --editable '.[opennmt]' \
		&& $(INSTALL) --no-deps OpenNMT-py==3.5.1 \
		|| echo 'OpenNMT-py did not install. The torch engine works; environment.yml has both.'
	touch $@

study: setup
	$(BIN)/simor run $(or $(PROFILE),demo)

lab: setup
	$(BIN)/jupyter lab notebooks/00_study.ipynb --ServerApp.root_dir=. $(ARGS)

figures: setup
	$(BIN)/simor figures $(or $(PROFILE),laptop)

# Every committed record again, in days. ARGS=--help says how to make some.
records: setup
	$(BIN)/python scripts/make_records.py $(ARGS)

# After a change to a parameter, a public docstring, a notebook or the committed records.
notebooks: setup
	$(BIN)/python scripts/list_parameters.py
	$(BIN)/python scripts/write_reference.py
	$(BIN)/python scripts/execute_notebooks.py $(ARGS)

test: setup
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: setup
	$(BIN)/python -m benchmarks.speed $(ARGS)

gpu: setup
	$(BIN)/pytest tests/test_gpu.py
	$(BIN)/python -m benchmarks.speed training decoding --device cuda --threads 4 $(ARGS)
