PYTHON ?= python3
PORT ?= 8000
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
RUNNER := $(BIN)/pytest
PYTEST = $(RUNNER) --numprocesses 3 --dist worksteal
APART := real_model or install or faults or frameworks or network
FRAMEWORKS := pydantic_ai openai_agents langgraph llamaindex google_adk sdks vercel_ai

.PHONY: run install test test-slow test-databases coverage check benchmark test-real-model test-frameworks test-faults test-kills test-network test-install schema pin

run: install
	@exec $(BIN)/sp serve --demo --port $(PORT)

install: .venv/installed

test: .venv/installed-dev
	$(PYTEST) -m 'not (slow or $(APART))' $(ARGS)

test-slow: .venv/installed-dev
	$(PYTEST) -m 'slow and not ($(APART))' $(ARGS)

# The tests that depend most on the database: its locks, indexes and migrations, and every route once.
DATABASE_TESTS := \
	$(addprefix tests/orchestrator/, storage jobs robots traces access/test_routes.py) \
	$(addprefix tests/evals/, engine deleting gates datasets analysis) \
	tests/upgrades/test_first_start.py \
	tests/upgrades/test_upgrades.py::test_what_an_earlier_version_stored_is_unchanged
test-databases: .venv/installed-dev
	$(PYTEST) -m 'database and not (public_data or $(APART))' $(DATABASE_TESTS) $(ARGS)

coverage: .venv/installed-dev
	$(BIN)/coverage erase
	$(MAKE) test RUNNER='$(BIN)/coverage run --module pytest'
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

check: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check
	@! LC_ALL=C.UTF-8 grep -rnE '.{201}' templates static --exclude-dir=vendor || { echo "These lines have over 200 characters."; exit 1; }
	$(BIN)/mypy
	@! git --no-pager grep -nF 'dict[str, Any]' -- '*.py' ':!orchestrator/text/jsontext.py' ':!sdk/setpoint_sdk/values.py' || { echo "Use JSONObject for users' JSON, and a type of its own for anything else."; exit 1; }
	$(BIN)/lint-imports --no-cache
	$(BIN)/python manage.py makemigrations --check --dry-run --settings tests.settings

benchmark: .venv/installed-dev
	$(BIN)/python -m benchmarks.throughput
	$(BIN)/python -m benchmarks.throughput --cases 4000 --concurrency 200 --delay 0.5 --rounds 3
	$(BIN)/python -m benchmarks.pacing limit
	$(BIN)/python -m benchmarks.pacing limit --robots 2
	$(BIN)/python -m benchmarks.pacing peer
	$(BIN)/python -m benchmarks.pacing outage
	$(BIN)/python -m benchmarks.running
	$(BIN)/python -m benchmarks.starting
	$(BIN)/python -m benchmarks.client
	$(BIN)/python -m benchmarks.waiting
	$(BIN)/python -m benchmarks.editing
	$(BIN)/python -m benchmarks.oversized
	$(BIN)/python -m benchmarks.reading
	$(BIN)/python -m benchmarks.metrics
	$(BIN)/python -m benchmarks.slices
	$(BIN)/python -m benchmarks.preferences
	$(BIN)/python -m benchmarks.choice
	$(BIN)/python -m benchmarks.fields
	$(BIN)/python -m benchmarks.files
	$(BIN)/python -m benchmarks.storage
	$(BIN)/python -m benchmarks.deleting
	$(BIN)/python -m benchmarks.spans
	$(BIN)/python -m benchmarks.search

# The model server and the gateway get environments of their own. llama.cpp's llama-server must be installed.
test-real-model: .venv/installed-dev .venv-model/smollm2.gguf .venv-gateway/installed
	$(BIN)/pytest -m real_model -s $(ARGS)

# Each framework gets an environment of its own, since their pins conflict.
test-frameworks: .venv/installed-dev $(FRAMEWORKS:%=.venv-frameworks/%/installed)
	$(BIN)/pytest tests/frameworks -m frameworks $(ARGS)

test-faults: .venv/installed-dev
	$(BIN)/pytest -m faults --numprocesses 2 -rP $(ARGS)

test-kills: .venv/installed-dev
	SETPOINT_TEST_KILLS=100 $(BIN)/pytest -m faults --numprocesses 2 -rP -k killed_at_random $(ARGS)

test-network: .venv/installed-dev .venv-openid/installed
	$(BIN)/pytest -m network --numprocesses 2 $(ARGS)

# Builds the wheel, and installs it and a git URL into clean environments.
test-install: .venv/installed-dev
	$(BIN)/pytest -m install $(ARGS)

# Rewrites the JSON Schema of suite files.
schema: .venv/installed
	$(BIN)/python manage.py shell --verbosity 0 --settings tests.settings --command \
		'import json, evals.runs.suites.document as d; print(json.dumps(d.suite_schema(), indent=None))' > setpoint/suite.schema.json

# Upgrades every dependency, and rewrites constraints.txt.
pin: $(BIN)/uv
	$(BIN)/uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate --quiet --output-file constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Setpoint needs Python 3.11 or newer.")'
	$(PYTHON) -m venv .venv

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet uv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time takes a minute."
	@$(PIP) --editable .
	@touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv, with the test tools."
	@$(PIP) --editable '.[dev]'
	@touch $@ .venv/installed

.venv-model/installed:
	$(PYTHON) -m venv .venv-model
	.venv-model/bin/python -m pip install --quiet torch==2.13.0 'transformers[serving]' requests pillow
	@touch $@

.venv-model/smollm2.gguf: .venv-model/installed
	.venv-model/bin/python -m pip install --quiet gguf
	.venv-model/bin/python tests/real_models/to_gguf.py HuggingFaceTB/SmolLM2-135M-Instruct $@.part
	@mv $@.part $@

.venv-gateway/installed:
	$(PYTHON) -m venv .venv-gateway
	.venv-gateway/bin/python -m pip install --quiet 'litellm[proxy]==1.108.36'
	@touch $@

.venv-frameworks/%/installed: tests/frameworks/requirements/%.txt | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python --requirement $<
	@touch $@

.venv-frameworks/vercel_ai/installed: tests/frameworks/requirements/package.json
	mkdir -p $(@D)
	cp $< $(@D)
	cd $(@D) && npm install --no-audit --no-fund --ignore-scripts --loglevel error
	@touch $@

.venv-openid/installed:
	npm install --silent --prefix .venv-openid --no-save --no-package-lock --ignore-scripts oidc-provider@8.8.1
	@touch $@
