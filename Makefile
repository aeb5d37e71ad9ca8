PYTHON ?= python3
CONSTRAINTS ?= constraints.txt
BIN := $(CURDIR)/.venv/bin
export PATH := $(BIN):$(PATH)

.PHONY: install wheel demo test test-oldest test-newest test-kernels lint gpu-check
.PHONY: bench-decode bench-documents bench-serve bench-train

install: .venv/installed

.venv/installed: pyproject.toml $(CONSTRAINTS) $(wildcard hatch_*.py) $(shell find nmt_cli/native/kernels -type f)
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --constraint $(CONSTRAINTS) --editable ".[dev]"
	touch $@

wheel: install
	"$(BIN)/python" -m pip wheel --no-deps --wheel-dir dist .

demo: install
	sh examples/quickstart/run.sh

# Runs the suite in the virtual environment $(1).
pytest = PATH="$(1)/bin:$$PATH" OMP_NUM_THREADS=1 \
	"$(1)/bin/python" -m pytest -q --numprocesses auto --maxprocesses 4 $(ARGS)

test: install
	$(call pytest,$(CURDIR)/.venv)

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"
	"$(BIN)/lint-imports"

# test-oldest and test-newest each build an environment under ENVS. With PyPI's torch for Linux,
# that takes several GB. Either Python may be a path, or a version for uv to find or download.
ENVS ?= .envs
UV := $(ENVS)/uv/bin/uv
OLDEST_PYTHON ?= $(shell sed -n 's/^requires-python = ">=\(.*\)"/\1/p' pyproject.toml)
NEWEST_VERSION := 3.14
CONDA_PYTHON := $(ENVS)/python$(NEWEST_VERSION)/bin/python
NEWEST_PYTHON ?= $(or $(shell command -v python$(NEWEST_VERSION)), \
	$(if $(shell command -v micromamba),$(CONDA_PYTHON)),$(NEWEST_VERSION))

# lowest-direct takes every dependency at the lower bound that pyproject.toml declares.
# transformers asks for a newer click, which only its own command line needs.
test-oldest: RESOLUTION := lowest-direct --overrides $(ENVS)/click.txt
test-oldest: $(ENVS)/click.txt
test-newest: RESOLUTION := highest
test-oldest test-newest: test-%: $(ENVS)/%/pyvenv.cfg
	$(UV) pip install --python $(ENVS)/$* --resolution $(RESOLUTION) --upgrade --exact \
		--reinstall-package nmt-cli --editable ".[test]"
	$(call pytest,$(abspath $(ENVS)/$*))

$(ENVS)/oldest/pyvenv.cfg: | $(UV)
	$(UV) venv --python "$(OLDEST_PYTHON)" $(@D)

$(ENVS)/newest/pyvenv.cfg: | $(UV) $(filter $(CONDA_PYTHON),$(NEWEST_PYTHON))
	$(UV) venv --python "$(NEWEST_PYTHON)" $(@D)

$(ENVS)/click.txt: pyproject.toml | $(UV)
	sed -n 's/.*"click>=\(.*\)",/click==\1/p' $< >$@

$(UV):
	$(PYTHON) -m venv $(ENVS)/uv
	$(ENVS)/uv/bin/python -m pip install uv

$(CONDA_PYTHON):
	micromamba create --yes --prefix $(abspath $(@D)/..) --channel conda-forge python=$(NEWEST_VERSION)

# On x86 Linux, with gcc, micromamba, and Debian's qemu-user and libc6-arm64-cross.
ARM := $(abspath $(ENVS)/arm)
test-kernels: install $(ARM)/installed
	ARM_PYTHON="qemu-aarch64 -L /usr/aarch64-linux-gnu $(ARM)/bin/python" \
		$(call pytest,$(CURDIR)/.venv) tests/engines/test_builds.py

$(ARM)/installed: | install
	micromamba create --yes --prefix $(ARM) --platform linux-aarch64 --channel conda-forge python=3.11
	"$(BIN)/python" -m pip install --target $(ARM)/lib/python3.11/site-packages --python-version 3.11 \
		--platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 --only-binary :all: \
		numpy xxhash webencodings msgspec safetensors
	touch $@

# Offline: it uses .venv if there is one, and otherwise the Python that is there.
gpu-check:
	PYTHONPATH="$(CURDIR)$${PYTHONPATH:+:$$PYTHONPATH}" python3 benchmarks/gpu_check.py $(ARGS)

bench-decode: install
	"$(BIN)/python" -m benchmarks.decode "$(MODEL)" "$(SOURCE)" "$(REFERENCE)" $(ARGS)

bench-documents: install
	"$(BIN)/python" -m benchmarks.documents "$(MODEL)" "$(SOURCE)" $(ARGS)

bench-serve: install
	"$(BIN)/python" -m benchmarks.serve "$(MODEL)" "$(SOURCE)" $(ARGS)

PEERS := .bench/peers

bench-train: install $(PEERS)/installed
	"$(BIN)/python" -m benchmarks.train "$(CORPUS)" --peers $(PEERS) $(ARGS)

# Sockeye asks for a torch and a numpy older than eole's, and trains with the newer ones.
$(PEERS)/installed: benchmarks/train/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --requirement $<
	$(PEERS)/bin/python -m pip install --no-deps sockeye==3.1.34
	touch $@
