PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint docs

# make run [CONFIG=x.yaml | DATA=folder] [OUT=folder] [ARGS='--set seed=1']
# Paths reach the shell as variables, so spaces and quotes in them stay text.
run: export BRAINREC_INPUT := $(or $(value CONFIG),$(value DATA),configs/demo.yaml)
run: export BRAINREC_OUT := $(value OUT)
run: .venv/has-brainrec
	$(if $(and $(value CONFIG),$(value DATA)),$(error Give CONFIG or DATA, not both))
	@$(BIN)/brainrec run $${BRAINREC_OUT:+--out "$$BRAINREC_OUT"} $(ARGS) -- "$$BRAINREC_INPUT"

test: .venv/has-dev
	$(BIN)/pytest --numprocesses auto

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Any warning, such as a broken link, fails the build.
docs: .venv/has-docs
	rm -rf build/site
	$(BIN)/python -m sphinx --quiet --fail-on-warning --conf-dir docs . build/site
	cp build/site/README.html build/site/index.html
	@echo "The manual: build/site/index.html"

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
	$(BIN)/python -m scripts.bench.reading --study

.PHONY: calibrate
calibrate: .venv/has-brainrec
	$(BIN)/python -m scripts.calibrate --write docs/calibration.md $(DESIGN)

.PHONY: bench-recognition
bench-recognition: .venv/has-bench
	$(BIN)/python -m scripts.bench.recognition $(if $(DATA),--data '$(DATA)')

.PHONY: stress
stress: .venv/has-dev
	$(BIN)/python -m scripts.bench.stress

.PHONY: reproduce
reproduce: .venv/has-brainrec
	@$(BIN)/python scripts/reproduce.py

.PHONY: bench bench-shapes
bench: .venv/has-brainrec
	$(BIN)/python -m scripts.bench.speed

bench-shapes: .venv/has-brainrec
	$(BIN)/python -m scripts.bench.shapes

.PHONY: bench-report
bench-report: .venv/has-brainrec
	$(BIN)/python -m scripts.bench.report

.PHONY: bench-scale
bench-scale: .venv/has-brainrec
	$(BIN)/python -m scripts.bench.scale

.PHONY: bench-partitions
bench-partitions: .venv/has-brainrec
	$(BIN)/python -m scripts.bench.partitions
