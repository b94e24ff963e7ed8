PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --dist loadfile --no-loadscope-reorder --durations 5
NETWORKS := $(foreach kind,nsm rearev nutrea,checkpoints/atlas-$(kind)/model.json)

# Few of the installed modules are ever imported, so each is compiled when it first is, and has to be kept.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick lint install shipped-results shipped-story

demo: $(READY)
	$(BIN)/missdiag demo $(if $(PORT),--port $(PORT))

# One process more than two cores have, since the slow tests often wait.
test: $(READY)
	$(PYTEST) --numprocesses $(or $(JOBS),3)

test-quick: $(READY)
	$(PYTEST) --numprocesses $(or $(JOBS),2) -m "not slow"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(READY)

$(READY): requirements.txt pyproject.toml
	$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "MissDiag needs Python 3.11 or newer. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -r requirements.txt -e .
	touch $@

# The third sweep needs a server: see data/demo/served.toml.
shipped-results: $(NETWORKS)
	$(BIN)/missdiag run --config data/demo/sweep.toml
	$(BIN)/missdiag run --config data/demo/checks.toml
	$(BIN)/missdiag run --config data/demo/served.toml
	$(MAKE) shipped-story

# Needs no network's checkpoint and no server: it adds to the shipped results, and reuses their calls.
shipped-story: $(READY)
	mkdir -p checkpoints
	test -e checkpoints/demo.duckdb || gunzip -c data/demo/results.duckdb.gz > checkpoints/demo.duckdb
	$(BIN)/missdiag run --config data/demo/story.toml > data/demo/story.log 2>&1
	$(BIN)/python -m scripts.pack_results checkpoints/demo.duckdb

checkpoints/atlas-%/model.json: | $(READY)
	$(BIN)/missdiag train $* --train atlas:train --out $(@D)
