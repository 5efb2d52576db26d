PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: test lint

test: .venv/has-dev
	$(BIN)/pytest --numprocesses auto

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-brainrec: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@

.PHONY: bench-reading
bench-reading: .venv/has-brainrec
	$(BIN)/python scripts/bench_reading.py --study

.PHONY: calibrate
calibrate: .venv/has-brainrec
	$(BIN)/python -m scripts.calibrate --write docs/calibration.md $(DESIGN)
