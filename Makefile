PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run test lint docs bench calibrate stress reproduce

# make run [CONFIG=x.yaml | DATA=folder] [OUT=folder] [ARGS='--set seed=1']
# Paths reach the shell as variables, so spaces and quotes in them stay text.
run: export BRAINREC_INPUT := $(or $(value CONFIG),$(value DATA),configs/demo.yaml)
run: export BRAINREC_OUT := $(value OUT)
run: .venv/has-brainrec
	$(if $(and $(value CONFIG),$(value DATA)),$(error Give CONFIG or DATA, not both))
	@$(BIN)/brainrec run $${BRAINREC_OUT:+--out "$$BRAINREC_OUT"} $(ARGS) -- "$$BRAINREC_INPUT"

test: .venv/has-dev
	$(BIN)/pytest --numprocesses auto --dist worksteal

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

# make bench [ONLY='search whole']
bench: .venv/has-bench
	@$(BIN)/python -m scripts.bench $(ONLY)

calibrate: .venv/has-brainrec
	$(BIN)/python -m scripts.calibrate --write docs/calibration.md $(DESIGN)

stress: .venv/has-dev
	$(BIN)/python -m scripts.bench.stress

reproduce: .venv/has-brainrec
	@$(BIN)/python scripts/reproduce.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-brainrec: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[$*]'
	@touch $@
