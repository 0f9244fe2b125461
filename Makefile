PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
STUDIES := $(filter-out minatar,$(basename $(notdir $(wildcard experiments/*.yaml))))

.PHONY: run test test-slow test-slurm check-defaults report minatar bench

run: $(VENV)/.base
	$(BIN)/python run.py -m agent=dqn,sarsa seed=0,1,2
	$(BIN)/python scripts/analyze.py study=default

test: $(VENV)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n auto

test-slow: $(VENV)/.box2d
	$(BIN)/pytest -n auto -m slow

# Needs root, and Debian's slurmctld, slurmd, slurm-client and munge.
test-slurm: $(VENV)/.ready
	$(BIN)/pytest -m slurm

check-defaults: $(VENV)/.ready
	$(BIN)/python -m scripts.check_defaults

report: $(VENV)/.ready
	for study in $(STUDIES); do $(BIN)/python run.py -m sweep=$$study || exit; done
	for study in $(STUDIES); do $(BIN)/python scripts/analyze.py study=$$study || exit; done
	$(BIN)/python scripts/results_page.py $(STUDIES)

# 42 million steps, which take two to four hours of one core.
minatar: $(VENV)/.ready
	$(BIN)/python run.py -m sweep=minatar
	$(BIN)/python scripts/analyze.py study=minatar
	$(BIN)/python scripts/results_page.py minatar

bench: $(VENV)/.ready .venv-peers/.ready
	$(BIN)/python -m scripts.bench $(ONLY)

$(VENV)/.base: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(INSTALL) --editable .
	touch $@

$(VENV)/.ready: $(VENV)/.base
	$(INSTALL) --editable '.[dev]'
	touch $@

# Box2D is built from source, and finds the venv's SWIG only without build isolation.
$(VENV)/.box2d: $(VENV)/.ready
	$(INSTALL) swig setuptools
	PATH="$(abspath $(BIN)):$$PATH" $(INSTALL) --no-build-isolation box2d-py
	touch $@

# rejax runs only on an older gymnax than the one that it asks for.
.venv-peers/.ready: scripts/bench/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement $<
	.venv-peers/bin/pip install --quiet --no-deps gymnax==0.0.9
	touch $@
