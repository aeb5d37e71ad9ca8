PYTHON ?= python3
CONSTRAINTS ?= constraints.txt
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml $(CONSTRAINTS)
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --constraint $(CONSTRAINTS) --editable ".[dev]"
	touch $@

demo: install
	sh examples/quickstart/run.sh

test: install
	"$(BIN)/pytest" -q

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
