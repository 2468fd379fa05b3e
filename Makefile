PYTHON ?= python3
BIN := .venv/bin
# Options for pytest, as in: make bench ARGS="--model=FacebookAI/roberta-base"
ARGS ?=

.PHONY: bench smoke test test-slow lint perf baseline report

bench: .venv/installed
	$(BIN)/pytest bench -n auto -q $(ARGS)

smoke: .venv/installed
	$(BIN)/pytest bench -n auto -q --profile=smoke $(ARGS)

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -q -m "not slow" $(ARGS)

test-slow: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 -q -m slow $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

perf: .venv/installed
	$(BIN)/python -m perf $(ARGS)

# The results that CI gates on.
baseline: smoke
	cp claimbench-out/results.json .ci/smoke-baseline.json

# The published run: make report SICK=FOLDER TAGS=FILE
report: .venv/installed
	$(BIN)/pytest bench -n auto -q --data-dir=$(SICK) --tags=$(TAGS) --no-report \
		$(addprefix --dataset=,templ-pas templ-neg captions-pas captions-neg sick-pas sick-neg tags-standin) \
		|| [ $$? = 1 ]  # a claim that fails is a result
	cp claimbench-out/results.json report/results.json
	$(BIN)/claimbench report report/results.json --report-dir=report

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint=constraints.txt --editable=".[dev,stanza]"
	touch $@
