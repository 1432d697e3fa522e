PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
INSTALLED := .venv/.installed
AGENT_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
AGENTS := .cache/agents/.installed

.PHONY: start test lint format bench eval eval-extraction eval-knowledge agents

start: $(INSTALLED)
	$(BIN)/lorelog demo

test: $(INSTALLED) agents
	$(BIN)/pytest -q -n auto

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks $(ONLY)

eval: eval-extraction eval-knowledge
	$(BIN)/python -m tests.evaluation "$(SETS)" $(ONLY)

# Without npm the tests of the real agents skip, and say why. In CI they fail.
agents:
	@$(MAKE) --no-print-directory -s $(AGENTS) || echo "Claude Code and Codex could not be installed."

eval-knowledge: $(INSTALLED)
	$(BIN)/python -m tests.evaluation.knowledge

# CONFIG names a settings file with another provider.
eval-extraction: $(INSTALLED)
	$(BIN)/python -m tests.evaluation.extraction $(if $(CONFIG),--config "$(CONFIG)")

$(AGENTS): Makefile
	npm install --prefix $(@D) --save-exact --no-audit --no-fund --loglevel=error $(AGENT_PACKAGES)
	touch $@

$(INSTALLED): pyproject.toml
	@test -n "$(PYTHON)" || { echo "lorelog needs Python 3.11 or newer."; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
