PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
NATIVE := $(wildcard native/*/*.?pp)
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python
export PATH := $(BIN):$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: demo test test-cluster test-install test-sanitized lint format bench

demo: .venv/built
	$(BIN)/python examples/demo.py

test: .venv/with-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

# Dask and Spark. Spark needs Java 17.
test-cluster: .venv/with-test .venv/with-dask .venv/with-spark
	$(BIN)/pytest -m cluster

# Builds and installs the package in clean environments.
test-install: .venv/with-test
	$(BIN)/pytest -m install -n 2

# The core under the address and undefined-behaviour sanitizers, with the fuzzing of the loader.
test-sanitized: .venv/with-test
	$(INSTALL) --no-deps --reinstall --no-cache --target build/sanitized -C cmake.define.AWE_SANITIZE=ON .
	$(BIN)/python tests/sanitized.py build/sanitized

lint: .venv/with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/clang-format --dry-run --Werror $(NATIVE)

format: .venv/with-lint
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(NATIVE)

bench: .venv/with-bench
	$(BIN)/python -m benchmarks.features

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/built: pyproject.toml CMakeLists.txt $(NATIVE) | $(BIN)/uv
	$(INSTALL) --reinstall-package awe-automl --editable .
	touch $@

.venv/with-%: .venv/built
	$(INSTALL) --requirement pyproject.toml --extra $*
	touch $@
