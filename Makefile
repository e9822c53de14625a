PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test bench

run: .venv/run-ready
	$(BIN)/erlens $(ARGS)

test: .venv/test-ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest $(ARGS)

bench: .venv/test-ready
	$(BIN)/python -m benchmarks $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run-ready: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/test-ready: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[test]"
	touch $@ .venv/run-ready
