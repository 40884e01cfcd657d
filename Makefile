PYTHON ?= python3
BIN := .venv/bin
# The install compiles nothing, so without bytecode every process would compile torch anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-quick lint gpu-check install

demo: install
	$(BIN)/python train.py -m experiment=demo output_root=outputs/demo
	$(BIN)/typhoon-report outputs/demo/tickets --out outputs/demo-report

# A third worker fills the time in which the others wait for child processes.
test: install
	$(BIN)/pytest -q -n 3 --dist worksteal

test-quick: install
	$(BIN)/pytest -q -n 2 --dist worksteal -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# It installs nothing, so that it also runs in a container that has PyTorch, transformers and Lightning.
gpu-check:
	PYTHONPATH=src:$$PYTHONPATH $(firstword $(wildcard $(BIN)/python) $(PYTHON)) -m benchmarks.gpu_check

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	touch $@
