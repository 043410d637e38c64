PYTHON ?= python3
NEWEST_PYTHON ?= 3.15
BIN := .venv/bin
NO_PRECOMPILE := BACKTESTER_PRECOMPILE=0

.PHONY: demo test lint bench test-install test-oldest test-newest

demo: .venv/installed
	$(BIN)/backtester demo

test: .venv/installed-dev
	$(BIN)/pytest -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: .venv/installed-dev $(if $(PEERS_PYTHON),,.venv-peers/installed)
	$(BIN)/python benchmarks/run.py

test-install: .venv/installed-dev
	$(BIN)/python .ci/check_install.py $(FROM)

test-oldest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python 3.11 .venv-oldest
	$(BIN)/uv pip compile --quiet --python .venv-oldest --resolution lowest-direct --extra dask \
		--output-file .venv-oldest/pins.txt pyproject.toml
	$(NO_PRECOMPILE) $(BIN)/uv pip install --quiet --python .venv-oldest \
		--constraints .venv-oldest/pins.txt --editable ".[test]"
	.venv-oldest/bin/pytest -n auto

test-newest: .venv/installed-dev
	$(BIN)/uv venv --quiet --clear --python $(NEWEST_PYTHON) .venv-newest
	$(NO_PRECOMPILE) $(BIN)/uv pip install --quiet --python .venv-newest --editable ".[test]"
	.venv-newest/bin/pytest -n auto

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	@echo "Installing, and compiling the engine. This takes a few minutes, once."
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(NO_PRECOMPILE) $(BIN)/python -m pip install --quiet --editable ".[lint,test]"
	touch $@

.venv-peers/installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/python -m pip install --quiet --requirement $<
	touch $@
