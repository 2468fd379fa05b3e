PYTHON ?= python3
BIN := .venv/bin
# Options for pytest, as in: make bench ARGS="--model=FacebookAI/roberta-base"
ARGS ?=

.PHONY: bench smoke test test-slow test-models lint perf gpu-check baseline docs report translation

bench: .venv/installed
	$(BIN)/pytest bench -n auto -q $(ARGS)

smoke: .venv/installed
	$(BIN)/pytest bench -n auto -q --profile=smoke $(ARGS)

test: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist=worksteal -q -rfEs -m "not slow" $(ARGS)

test-slow: .venv/installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist=worksteal -q -rfEs -m slow $(ARGS)

# The tests download nothing, so this fetches the checkpoints that CLAIMBENCH_TEST_MODELS names.
test-models: .venv/installed
	$(BIN)/python -c "import claimbench, os; [claimbench.Model(name).depth for name in os.environ['CLAIMBENCH_TEST_MODELS'].split()]"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

perf: .venv/installed
	$(BIN)/pip install --quiet --constraint=constraints.txt --editable=".[perf]"
	$(BIN)/python -m perf $(ARGS)

# It installs nothing. Without a .venv, it takes the Python that you installed claimbench in.
gpu-check:
	HF_HUB_OFFLINE=1 $(or $(wildcard $(BIN)/python),$(PYTHON)) -m perf.gpu_check $(ARGS)

# The results that CI gates on.
baseline: smoke
	cp claimbench-out/results.json .ci/smoke-baseline.json

docs: .venv/installed
	$(BIN)/python tools/reference.py
	$(BIN)/python tools/published_tables.py --figures

# The whole published run, in claimbench-out/published, and what report/ keeps of it.
# To work offline: make report ARGS="--data-dir=FOLDER"
PUBLISH := $(BIN)/pytest bench -n auto -q --dtype=float32 --fail-on=errors --no-report $(ARGS)
report: translation
	$(PUBLISH) --profile=report/papers.toml --report-dir=claimbench-out/papers
	$(PUBLISH) --profile=report/every-layer.toml --report-dir=claimbench-out/every-layer \
		--claim=separable --claim=erased --claim=used
	$(PUBLISH) --profile=report/other-models.toml --report-dir=claimbench-out/other-models
	$(BIN)/claimbench merge $(addprefix claimbench-out/,papers every-layer other-models) --fail-on=errors \
		--report-dir=claimbench-out/published
	$(BIN)/python tools/abridge.py claimbench-out/published report/results.json
	$(BIN)/claimbench report report/results.json --report-dir=report --no-text
	$(MAKE) docs

translation: .venv/installed
	$(BIN)/python tools/translation_experiment.py --out=claimbench-out/translation $(ARGS)
	for run in trained untrained; do \
		$(BIN)/python tools/abridge.py claimbench-out/translation/$$run report/translation/$$run.json || exit; done
	for model in en-de en-de-fr en-masked; do cp claimbench-out/translation/$$model/training.json report/translation/$$model.json; done

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint=constraints.txt --editable=".[dev,stanza]"
	touch $@
