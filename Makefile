PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Most of the sandbox tests' time is spent waiting, so there are more workers than a small machine has cores.
WORKERS ?= -n 3 --dist loadfile --no-loadscope-reorder
UNIT := $(addprefix tests/,diagnosis repair preflight sources controller kube execution cnpg model \
	cli/test_output.py project/test_docs.py project/test_no_secret_in_any_output.py)

# The tests start many processes, each of which would compile every library anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo unit test soak bench lint e2e campaign lock

demo: $(INSTALLED)
	$(BIN)/cnpg-unstick demo

# No API server, no download, and no generated cases.
unit: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -m "not hypothesis" $(UNIT) $(ARGS)

test: $(INSTALLED)
	$(BIN)/pytest $(WORKERS) $(ARGS)

soak: $(INSTALLED)
	$(BIN)/python -m tests.property.soak $(ARGS)

bench: $(INSTALLED)
	$(BIN)/python -m bench $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

e2e: $(INSTALLED)
	$(BIN)/pytest e2e $(ARGS)

campaign: $(INSTALLED)
	$(BIN)/python -m e2e.campaign $(ARGS)

# Needs uv. The locks hold versions and hashes, and no download address.
LOCK := uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --custom-compile-command "make lock"
lock:
	$(LOCK) pyproject.toml -o requirements/runtime.txt
	$(LOCK) pyproject.toml --extra demo --group dev -c requirements/runtime.txt -o requirements/dev.txt

$(INSTALLED): requirements/dev.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON=")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --require-hashes -r requirements/dev.txt
	$(BIN)/python -m pip install --quiet --no-deps --editable .
	@touch $@
