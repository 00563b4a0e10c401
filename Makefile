PYTHON ?= python3
# A folder of real records, laid out as docs/replay.md describes.
ARCHIVE ?=
# For `bench`: another checkout's flarepipe executable to compare with, and LONG=1 for every row.
AGAINST ?=
LONG ?=
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

.PHONY: install demo test test-slow lint bench

install: .venv/installed-core

demo: .venv/installed-core
	$(BIN)/flarepipe demo

test: .venv/installed-test
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-test
	$(PYTEST) -m slow

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks.speed $(ARCHIVE) $(if $(AGAINST),--against $(AGAINST)) $(if $(LONG),--long)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# The stem names an extra of pyproject.toml; "core" is none.
.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".$(filter-out [core],[$*])"
	touch $@
