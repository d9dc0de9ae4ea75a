PYTHON ?= python3
BIN := .venv/bin
# pytest would otherwise rewrite the assertions of every package that has a plugin, which takes seconds in each worker.
PLUGINS := --disable-plugin-autoload -p xdist -p biasgate

.PHONY: bias test test-slow lint

# The bias suite on the demo models. Pass pytest options as ARGS="--snapshot-update".
bias: .venv/.installed
	$(BIN)/pytest -n auto $(ARGS)

# One process costs the least, since each worker imports the libraries again. ARGS="-n auto" finishes sooner, and
# `loadfile` then keeps each file on one worker, so that torch is imported once.
test: .venv/.installed
	$(BIN)/pytest tests $(PLUGINS) -n 0 --dist loadfile -m "not slow" -rfEs $(ARGS)

test-slow: .venv/.installed
	$(BIN)/pytest tests -m slow -rfEs $(ARGS)

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

.venv/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; (3, 11) <= sys.version_info < (3, 14) or sys.exit("biasgate needs Python 3.11, 3.12 or 3.13, as in: make PYTHON=python3.13")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[hf,documents,explore,dev]"
	touch $@
