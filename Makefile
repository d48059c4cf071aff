STUDY  ?= corpus/intent/study.toml
AUDIT  ?= corpus/audit/audit.toml
HISTORY ?= corpus/history
LOG    := corpus/log/calls.jsonl.gz
DIR    = studies/$(firstword $(subst ., ,$(notdir $(LOG))))
PYTHON ?= python3
BIN    := .venv/bin
READY  := .venv/.installed

.DEFAULT_GOAL := help
.PHONY: help install probe selfconsistency from-log label check status tail report guard audit \
	test test-browser test-install test-live fuzz lint bench lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-16s %s\n", $$1, $$2}' Makefile
	@echo "Pass your own study with STUDY=path/to/study.toml or your log with LOG=calls.jsonl, and options with ARGS='--limit 50'."

install: $(READY) ## Create .venv from the locked dependencies

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "prober needs Python 3.11 or newer; name one, as in: make install PYTHON=python3.11")'
	@$(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements.lock uv

$(READY): pyproject.toml requirements.lock | $(BIN)/uv
	@echo "Installing into .venv" >&2
	@$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.lock --editable .
	@$(BIN)/python -m compileall -q prober
	@touch $@

probe: $(READY) ## Run the study, or resume it, and print the verdicts
	@$(BIN)/prober run "$(STUDY)" $(ARGS)

selfconsistency: $(READY) ## Ask every sample a second time, and compare the answers
	@$(BIN)/prober run "$(STUDY)" --repeats 2 $(ARGS)

from-log: $(READY) ## Start from a production log with no labels, and reach a plan; by default a bundled, invented log
	@test -e "$(DIR)/study.toml" || $(BIN)/prober init "$(DIR)" --from "$(LOG)" $(if $(filter corpus/%,$(LOG)),--show-text) $(ARGS)
	@$(BIN)/prober run "$(DIR)/study.toml"

label: $(READY) ## After from-log, label the rows that decide, in your browser
	@$(BIN)/prober label "$(if $(filter file,$(origin STUDY)),$(DIR)/study.toml,$(STUDY))" $(ARGS)

check: $(READY) ## Validate the study and estimate its cost; nothing is sent
	@$(BIN)/prober check "$(STUDY)" $(ARGS)

status: $(READY) ## Show how far the newest run has got
	@$(BIN)/prober status results/latest

tail: $(READY) ## Follow the newest run's log, and each new run's
	@$(BIN)/prober status --follow

report: $(READY) ## Write the newest run's report again; ARGS='--lang zh' for Chinese
	@$(BIN)/prober report results/latest $(ARGS)

guard: $(READY) ## Scan a history for measurements that measured nothing
	@$(BIN)/prober guard "$(HISTORY)" $(ARGS)

audit: $(READY) ## Audit a model used as a judge
	@$(BIN)/prober audit run "$(AUDIT)" $(ARGS)

test: $(READY) ## Run the tests, on loopback and with no key
	$(BIN)/pytest -q -n auto --maxprocesses 4 $(ARGS)

test-browser: $(READY) ## Test the report and the labelling page in Chromium, found on PATH or in CHROMIUM
	$(BIN)/pytest -q -m browser $(ARGS)

test-install: $(READY) ## Install from a wheel and from git, with pip and with uv
	$(BIN)/pytest -q -m install $(ARGS)

test-live: $(READY) ## Test against llama-server and dev-double; needs LLAMA_MODEL=small-chat-model.gguf
	$(BIN)/pytest -q -m live $(ARGS)

fuzz: $(READY) ## Run the readers' property tests on thousands of fresh inputs
	HYPOTHESIS_PROFILE=fuzz $(BIN)/pytest -q -n auto -m 'hypothesis and not browser and not live' $(ARGS)

lint: $(READY) ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict prober
	$(BIN)/lint-imports

bench: $(READY) ## Compare pacing and speed with peers, and time every command
	$(BIN)/python -m benchmarks $(ARGS)

lock: $(READY) ## Lock the dependencies again after a change to pyproject.toml
	$(BIN)/uv pip compile --quiet pyproject.toml --group dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file requirements.lock
