PYTHON ?= python3
CONSTRAINTS ?= constraints.txt
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint gpu-check bench-decode bench-train

install: .venv/installed

.venv/installed: pyproject.toml $(CONSTRAINTS)
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --constraint $(CONSTRAINTS) --editable ".[dev]"
	touch $@

demo: install
	sh examples/quickstart/run.sh

test: install
	OMP_NUM_THREADS=1 "$(BIN)/pytest" -q --numprocesses auto --maxprocesses 4

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# Offline: it uses .venv if there is one, and otherwise the Python that is there.
gpu-check:
	PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" python3 benchmarks/gpu_check.py $(ARGS)

bench-decode: install
	"$(BIN)/python" -m benchmarks.decode "$(MODEL)" "$(SOURCE)" "$(REFERENCE)" $(ARGS)

PEERS := .bench/peers

bench-train: install $(PEERS)/installed
	"$(BIN)/python" -m benchmarks.train "$(CORPUS)" --peers $(PEERS) $(ARGS)

# Sockeye asks for a torch and a numpy older than eole's, and trains with the newer ones.
$(PEERS)/installed: benchmarks/train/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --requirement $<
	$(PEERS)/bin/python -m pip install --no-deps sockeye==3.1.34
	touch $@
