PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-gpu bench bench-gpu

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto

test-gpu: $(VENV)/.test
	WARPFOLD_TEST_GPU=1 $(BIN)/pytest -m device

bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ONLY)

bench-gpu: $(VENV)/.bench
	$(BIN)/python -m benchmarks gpu

$(VENV)/.demo: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable . scikit-image
	touch $@

$(VENV)/.test: $(VENV)/.demo requirements-test.txt
	$(BIN)/pip install --quiet --requirement requirements-test.txt
	touch $@

$(VENV)/.bench: $(VENV)/.test requirements-bench.txt
	$(BIN)/pip install --quiet --requirement requirements-bench.txt
	touch $@
