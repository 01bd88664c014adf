# docs/development.md describes the targets.
PYTHON ?= python3
TORCH ?= torch==2.13.0
TESTS ?= tests

BIN := .venv/bin
TOOLS := docker-compose etcd kubernetes-client kubernetes-server minio-server nodejs seaweedfs

export PATH := $(CURDIR)/.tools/bin:$(PATH)
# The tests start hundreds of processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo install develop test lint tools
.NOTPARALLEL:

demo: install
	$(BIN)/inkmill run books examples/book --out out/demo --replace
	@$(BIN)/python -X utf8 scripts/show_text.py out/demo

install: .venv/installed
	@scripts/install-packages $$(cat scripts/packages/run.txt)

develop: install .venv/installed-dev

test: develop
	@scripts/install-packages $$(cat scripts/packages/test.txt)
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: develop
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

tools: .tools/installed .tools/formats/installed
	@scripts/install-packages $$(cat scripts/packages/tools.txt)

$(BIN)/pip:
	scripts/create-venv $(PYTHON) .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install '$(TORCH)' --editable .
	@touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --editable '.[dev]'
	@touch $@

.tools/installed: Makefile
	@command -v micromamba >/dev/null || { echo "Install micromamba first: the tools come from conda-forge." >&2; exit 1; }
	rm -rf .tools
	micromamba create --quiet --yes --prefix '$(CURDIR)/.tools' --override-channels --channel conda-forge $(TOOLS)
	@touch $@

.tools/formats/installed: scripts/fetch-format-checks .tools/installed | $(BIN)/pip
	scripts/fetch-format-checks $(BIN)/python .tools/formats
	@touch $@
