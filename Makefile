PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' 2>/dev/null \
	&& echo $$p && break; done)
# The newest that the dependencies support.
NEWEST := 3.14
# One more than the cores, since tests spend part of their time waiting.
WORKERS ?= $(shell expr $$(nproc 2>/dev/null || sysctl -n hw.ncpu) + 1)
BIN := .venv/bin
INSTALLED := .venv/.installed
AGENT_PACKAGES := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 \
	@earendil-works/pi-coding-agent@1.10.0 @opencode/cli@2.2.5 @google/gemini-cli@0.72.0 \
	@github/copilot@1.0.102 @qwen-code/qwen-code@0.24.4 cline@3.0.76
# These have the same commands as their successors, so they get a folder of their own.
EARLIER_AGENTS := @mariozechner/pi-coding-agent@0.73.1 opencode-ai@1.19.5
NPM_INSTALL := npm install --save-exact --no-audit --no-fund --loglevel=error
AGENTS := .cache/agents/.installed

.PHONY: start test lint format bench eval eval-search eval-sessions eval-prompts eval-replay eval-knowledge
.PHONY: agents browser jujutsu stores plugins model-graph reference surface release-fixtures
.PHONY: soak fuzz test-networked test-newest test-lowest

start: $(INSTALLED)
	$(BIN)/lorelog demo

test: $(INSTALLED) jujutsu stores
	$(BIN)/pytest -q -n $(WORKERS) -m "not networked"

test-networked: $(INSTALLED) agents browser
	$(BIN)/pytest -q -n $(WORKERS) -m networked

test-newest test-lowest: test-%: .venv-%/.installed agents browser jujutsu stores
	.venv-$*/bin/pytest -q -n $(WORKERS) -o cache_dir=.venv-$*/.pytest_cache $(ONLY)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(INSTALLED)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

# Half a minute for each parser. EACH=N gives other seconds, and ONLY names targets.
fuzz: $(INSTALLED)
	$(BIN)/python -m tests.fuzz $(if $(EACH),--seconds $(EACH)) $(ONLY)

bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks $(ONLY)

soak: $(INSTALLED)
	$(BIN)/python -m tests.soak $(if $(DURATION),--seconds $(DURATION)) $(if $(SEED),--seed $(SEED))

# Every part runs, even after one has missed a goal. ONLY names sets of the search.
eval:
	@$(MAKE) --no-print-directory -k eval-knowledge eval-search eval-sessions eval-prompts \
		eval-replay PROJECTS=

eval-search: $(INSTALLED)
	$(BIN)/python -m tests.evaluation "$(SETS)" $(ONLY)

eval-sessions: $(INSTALLED)
	$(BIN)/python -m tests.evaluation.sessions "$(SETS)"

eval-prompts: $(INSTALLED)
	$(BIN)/python -m tests.evaluation.prompts "$(SETS)"

# CONFIG names a settings file, such as one with a model, and ONLY names projects.
eval-replay: PROJECTS = $(ONLY)
eval-replay: REPLAY = $(BIN)/python -m tests.evaluation.replay "$(SETS)" $(PROJECTS)
eval-replay: $(INSTALLED)
	$(REPLAY) --control
	@status=0; for options in "" --oracle "--oracle --crowd"; do \
		$(REPLAY) $$options $(if $(CONFIG),--config "$(CONFIG)") || status=1; done; exit $$status

# Without npm the tests of the real agents skip, and say why. In CI they fail.
agents:
	@$(MAKE) --no-print-directory -s $(AGENTS) || echo "The agents could not be installed."

browser:
	@test -d .cache/browser/node_modules || $(NPM_INSTALL) --prefix .cache/browser axe-core@4.14.1 \
		|| echo "axe-core could not be installed."

# The packages whose storage code writes the stores that the importers are tested on.
stores: $(INSTALLED)
	@test -d .cache/stores/hermes || $(BIN)/pip install --quiet --no-deps --no-compile \
		--ignore-requires-python --target .cache/stores/hermes hermes-agent==0.19.0 \
		|| echo "Hermes could not be installed."
	@test -d .cache/stores/node_modules \
		|| $(NPM_INSTALL) --prefix .cache/stores claude-mem@13.25.3 bun@1.5.0 \
		|| echo "claude-mem could not be installed."

# Debian 12 has no package of it.
jujutsu:
	@command -v jj >/dev/null || test -x .cache/jujutsu/bin/jj \
		|| micromamba create --quiet --yes --prefix $(CURDIR)/.cache/jujutsu -c conda-forge jujutsu \
		|| echo "Jujutsu could not be installed."

reference: $(INSTALLED)
	$(BIN)/python -m tests.manual.reference

plugins: $(INSTALLED)
	$(BIN)/python -m tests.agents.plugin_files

model-graph: $(INSTALLED)
	$(BIN)/python -m tests.embedding.graph

surface: $(INSTALLED)
	$(BIN)/python -m tests.release

release-fixtures: $(INSTALLED)
	$(BIN)/python -m tests.release --keep

eval-knowledge: $(INSTALLED)
	$(BIN)/python -m tests.evaluation.knowledge

# pi needs Node 22.19. Where the system's is older, conda-forge's is fetched if micromamba is there.
$(AGENTS): export PATH := $(CURDIR)/.cache/agents/node/bin:$(PATH)
$(AGENTS): Makefile
	node -e '[a, b] = process.versions.node.split("."); process.exit(a * 100 + +b < 2219 ? 1 : 0)' \
		|| micromamba create --quiet --yes --prefix $(CURDIR)/$(@D)/node -c conda-forge nodejs=24 \
		|| echo "Node is older than 22.19, so pi and Gemini CLI cannot run."
	$(NPM_INSTALL) --prefix $(@D) $(AGENT_PACKAGES)
	$(NPM_INSTALL) --prefix $(@D)/earlier $(EARLIER_AGENTS)
	touch $@

$(INSTALLED): pyproject.toml
	@test -n "$(PYTHON)" || { echo "lorelog needs Python 3.11 to $(NEWEST)."; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

# The system's Python of that version, or else conda-forge's.
.venv-newest/.installed: export PATH := $(PATH):$(CURDIR)/.cache/python$(NEWEST)/bin
.venv-newest/.installed: pyproject.toml
	command -v python$(NEWEST) || micromamba create --quiet --yes \
		--prefix $(CURDIR)/.cache/python$(NEWEST) -c conda-forge python=$(NEWEST)
	env python$(NEWEST) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --editable '.[dev]'
	touch $@

# Old releases have no builds for new Pythons, so this needs the oldest.
.venv-lowest/.installed: pyproject.toml
	python3.11 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet uv
	$(@D)/bin/uv pip install --quiet --compile-bytecode --python $(@D)/bin/python \
		--resolution lowest-direct --editable '.[dev]'
	touch $@
