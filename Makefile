PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo docs test test-slow test-gpu bench bench-smauglab bench-gpu

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

docs: $(VENV)/.docs
	$(BIN)/python -m tools.reference build/reference
	$(BIN)/mkdocs build --strict --config-file build/reference/mkdocs.yml --site-dir ../site

test: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto --dist worksteal

test-slow: $(VENV)/.test
	$(BIN)/pytest -m slow

test-gpu: $(VENV)/.test
	WARPFOLD_TEST_GPU=1 $(BIN)/pytest -m device

bench: $(VENV)/smauglab
	$(BIN)/python -m benchmarks $(ONLY)
	$(if $(ONLY),,PYTHONPATH=$< $(BIN)/python -m benchmarks smauglab-host)

bench-smauglab: $(VENV)/smauglab
	PYTHONPATH=$< $(BIN)/python -m benchmarks smauglab smauglab-host

bench-gpu: $(VENV)/smauglab
	$(BIN)/python -m benchmarks gpu
	PYTHONPATH=$< $(BIN)/python -m benchmarks smauglab-gpu

$(VENV)/.demo: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable . scikit-image
	touch $@

$(VENV)/.test: $(VENV)/.demo requirements-test.txt
	$(BIN)/pip install --quiet --requirement requirements-test.txt
	touch $@

$(VENV)/.docs: $(VENV)/.demo
	$(BIN)/pip install --quiet mkdocs==1.6.1 mkdocs-material==9.8.3 opencv-python-headless
	touch $@

$(VENV)/.bench: $(VENV)/.test requirements-bench.txt
	$(BIN)/pip install --quiet --requirement requirements-bench.txt
	touch $@

# In a folder of its own, since it needs an older Kornia than the tests do.
$(VENV)/smauglab: $(VENV)/.bench
	$(BIN)/pip install --quiet --upgrade --no-deps --target $@ smauglab==2.0.0 kornia==0.8.3
	touch $@
