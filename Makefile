PYTHON ?= python3
BIN := .venv/bin

.PHONY: run lint test test-browser test-full bench gpu

run: .venv/run-ready
	$(BIN)/erlens $(ARGS)

lint: .venv/test-ready .venv/tree
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	cd .venv/tree && ../bin/lint-imports ../../pyproject.toml

# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

# Each of the two processes has a core, and further threads would only wait for the other's.
test: export OMP_NUM_THREADS ?= 1
test: lint
	$(BIN)/pytest -m "not slow" --ignore=tests/browser -n 2 --dist worksteal $(ARGS)

test-browser: .venv/test-ready
	$(BIN)/pytest -m "not slow" tests/browser $(ARGS)

test-full: .venv/test-ready
	$(BIN)/pytest -m slow $(ARGS)

bench: .venv/test-ready .venv-wsinfer/ready .venv-lazyslide/ready
	$(BIN)/python -m benchmarks $(ARGS)

# Naming the device makes each step fail where there is none, and not fall back to the CPU.
gpu: export ERLENS_DEVICE ?= cuda
gpu: .venv/test-ready .venv-wsinfer/ready .venv-lazyslide/ready
	$(BIN)/erlens doctor
	$(BIN)/pytest tests/analysis/test_fast_paths.py tests/models/test_real_encoders.py tests/training/test_recipes.py \
		-k "fast_paths or real_encoders or whole_slide or planted"
	$(BIN)/python -m benchmarks analysis peer encoders training

$(BIN)/python:
	$(PYTHON) -m venv .venv

# mypy and import-linter take a package's name from its folder.
.venv/tree: | $(BIN)/python
	mkdir $@
	ln -s ../.. $@/erlens

.venv/run-ready: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/test-ready: requirements.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[test]"
	touch $@ .venv/run-ready

.venv-%/ready: benchmarks/%-requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --requirement $<
	touch $@
