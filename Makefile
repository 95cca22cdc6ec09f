PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed

.PHONY: demo test test-system lint install lock

demo: $(INSTALLED)
	$(BIN)/gkx demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist loadgroup

# Needs chromium, pdflatex and pdftotext on the path.
test-system: $(INSTALLED)
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest -m system

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

install: $(INSTALLED)

$(INSTALLED): pyproject.toml requirements.lock
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --constraint requirements.lock --editable '.[dev,dask]'
	touch $@

# Pins what the environment holds. Local labels such as +cpu are dropped, so any build matches.
lock:
	$(BIN)/pip freeze --exclude-editable \
		| sed -E 's/\+[a-z0-9.]+$$//; s/^xgboost(-cpu)?(==.*)/xgboost\2\nxgboost-cpu\2/' > requirements.lock
