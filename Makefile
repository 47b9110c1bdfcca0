PYTHON ?= python3
OLDEST_PYTHON ?= 3.11
NEWEST_PYTHON ?= 3.13
BIN := .venv/bin
WITH_EXTRAS := '.[imaging,cluster]'
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: run install test lint benchmark versions lowest newest newest-plain

run: install
	$(BIN)/bench run --methods all --protocol adni5fold

install: .venv/installed

test: .venv/installed-all
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: .venv/installed-all
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: .venv/installed-all
	$(BIN)/python -m benchmarks

# Arguments: the Python, uv's resolution, and what to install.
define try
	$(BIN)/uv venv --quiet --clear --python $1 .venv/$@
	$(BIN)/uv pip install --quiet --python .venv/$@ --reinstall-package dementia-bench --resolution $2 $3
	.venv/$@/bin/python -I .ci/main_job.py
	rm -r .venv/$@
endef

versions: lowest newest newest-plain

lowest: $(BIN)/uv
	$(call try,$(OLDEST_PYTHON),lowest-direct,$(WITH_EXTRAS))

newest: $(BIN)/uv
	$(call try,$(NEWEST_PYTHON),highest,$(WITH_EXTRAS))

# The imaging extra holds torch back.
newest-plain: $(BIN)/uv
	$(call try,$(NEWEST_PYTHON),highest,.)

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	touch $@

.venv/installed-all: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[imaging,cluster,dev]'
	touch $@ .venv/installed
