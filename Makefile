# The first that is new enough and can make an environment, which Debian's cannot without python3-venv.
USABLE := 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'
FOUND = $(shell for each in python3 python3.13 python3.12 python3.11 python; do $$each -c $(USABLE) 2>/dev/null && echo $$each && break; done)
PYTHON ?= $(or $(FOUND),$(error this needs Python 3.11 or later with its venv module; on Debian or Ubuntu, run apt install python3-venv))
BIN := .venv/bin

.PHONY: quickstart test installs fuzz lint bench

quickstart: .venv/.local  ## Run the shipped example on the embedded model
	@# A model this small gets some cases wrong; the example shows those verdicts too.
	$(BIN)/akit run examples/quickstart.yaml --verbose --min-pass-rate 50%

test: .venv/.dev .tools/schemathesis/.installed
	$(BIN)/pytest -n 4 --dist loadgroup $(PYTEST_FLAGS)

installs: .venv/.dev  ## Every way to install, each extra, each Python and the lower bounds
	$(BIN)/pytest -v tests/installs.py $(PYTEST_FLAGS)

fuzz: .venv/.dev .tools/atheris/.installed  ## Half an hour; FUZZ_FLAGS takes targets' names and --seconds
	PYTHONPATH=.tools/atheris $(BIN)/python tests/fuzz/run.py $(FUZZ_FLAGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports

bench: .venv/.dev .tools/giskard2/.installed .tools/presidio/.installed .tools/peer/.installed
	$(BIN)/python benchmarks/wide.py
	$(BIN)/python benchmarks/run.py --peer-python .tools/peer/bin/python
	$(BIN)/python benchmarks/goals.py
	$(BIN)/python benchmarks/faults.py
	$(BIN)/python benchmarks/targets.py
	$(BIN)/python benchmarks/calls.py
	$(BIN)/python benchmarks/suites.py --peer-python .tools/peer/bin/python
	$(BIN)/python benchmarks/stores.py
	$(BIN)/python benchmarks/guard.py --peer-python .tools/presidio/bin/python
	$(BIN)/python benchmarks/injection.py
	$(BIN)/python benchmarks/web.py
	$(BIN)/python benchmarks/stress.py
	$(BIN)/python benchmarks/cluster.py
	$(BIN)/python benchmarks/tabular.py --peer-python .tools/giskard2/bin/python

# An attempt that failed half-way leaves a python behind, but no pip.
$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.local: pyproject.toml | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --editable '.[local]'
	$(BIN)/python -m compileall -q src
	touch $@

.venv/.dev: .venv/.local
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# Apart, because it pins an older jsonschema-rs.
.tools/schemathesis/.installed:
	$(PYTHON) -m venv .tools/schemathesis
	.tools/schemathesis/bin/python -m pip install --quiet 'schemathesis>=4.32,<5'
	touch $@

.tools/atheris/.installed: | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --upgrade --target .tools/atheris atheris
	touch $@

.tools/presidio/.installed:
	$(PYTHON) -m venv .tools/presidio
	.tools/presidio/bin/python -m pip install --quiet presidio-analyzer
	touch $@

# It imports importlib-metadata without asking for it, and is older than pandas 3.
.tools/giskard2/.installed:
	$(PYTHON) -m venv .tools/giskard2
	.tools/giskard2/bin/python -m pip install --quiet 'giskard<3' 'pandas<3' importlib-metadata
	touch $@

.tools/peer/.installed:
	$(PYTHON) -m venv .tools/peer
	.tools/peer/bin/python -m pip install --quiet pydantic-evals openai
	touch $@
