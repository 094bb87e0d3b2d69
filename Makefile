PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready

SPEC := specs/french_load.yaml
DATA := sample_data/french_load.parquet

.PHONY: demo test lint pins

demo: $(READY)
	$(BIN)/tam schema-check $(SPEC) $(DATA)
	$(BIN)/tam fit $(SPEC) $(DATA) --until 2023-12-30 -o out/model.tam
	$(BIN)/tam predict out/model.tam $(DATA) --origin 2023-12-30 -o out/forecast.csv
	$(BIN)/tam backtest $(SPEC) $(DATA) -o out/backtest

test: $(READY)
	$(BIN)/pytest -q -n auto --dist loadgroup

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Rewrites the pinned versions from what is installed in .venv.
pins:
	$(BIN)/pip freeze --exclude-editable | sed 's/+.*//' > constraints.txt

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[torch,dask,dev]"
	touch $@
