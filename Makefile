PYTHON ?= python3
BIN := .venv/bin
# Many tests wait on a process, so this is more than a small machine has cores.
WORKERS ?= 4
AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 opencode-ai@1.19.5 \
	@anthropic-ai/sandbox-runtime@0.0.78
RUNNERS := jest@29.7.0 vitest@3.2.7 mocha@11.7.5
NEW_GIT := git=2.56.0
TEMPORAL := temporalio-cli=1.7.0
GITEA := gitea=1.25.5
PAGE_TOOLS := @biomejs/biome@2.6.11 typescript@7.1.2 axe-core@4.14.1
PEERS := backlog.md@1.52.0 ralph-tui@0.11.0 ralphy-cli@4.7.2 bun@1.5.0

.PHONY: run quick test chaos bench lint messages agents runners temporal gitea new-git page-tools lint-page clean

run: .venv/.installed ## Catch a shortcut, and prove the real fix, on the example project
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh workspace/demo.sh

quick: lint ## Lint, and run the unit tests: they need no npm, wheel or browser
	EXAMPLES=60 $(BIN)/pytest -q -n auto tests/unit

test: .venv/.dev agents runners temporal gitea new-git page-tools ## Run every test
	@rm -rf .tools/wheels && $(BIN)/pip wheel --quiet --disable-pip-version-check -w .tools/wheels . hatchling
	sh tests/isolated.sh $(BIN)/pytest -q -n $(WORKERS) --dist worksteal $(ARGS)

# Each part takes under ten minutes on two cores.
chaos: $(addprefix chaos-,1 2 3 4 5 6 kills git_life users_tree) ## Break every write of a run, kill at random, and mix what people do to git

chaos-%: .venv/.dev
	CHAOS_PART=$* sh tests/isolated.sh $(BIN)/pytest -q -n auto $(or $(wildcard tests/faults/test_$*.py),tests/faults/test_writes.py) \
	$(if $(filter users_tree,$*),tests/end_to_end/test_api.py)

bench: .venv/.dev .tools/peers/.installed runners temporal ## Measure the figures in docs/figures.md
	sh tests/isolated.sh $(BIN)/python -m bench $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-page: page-tools ## Check the page's format, lint it, and check its JSDoc types
	.tools/page/node_modules/.bin/biome ci --error-on-warnings
	.tools/page/node_modules/.bin/tsc

page-tools:
	@[ -x .tools/page/node_modules/.bin/tsc ] || npm install --prefix .tools/page --no-audit --no-fund $(PAGE_TOOLS) \
	|| echo "Biome, tsc and axe-core need npm; the page's tests will be skipped."

messages: .venv/.dev ## Add new messages to the Chinese catalogue, and compile it
	$(BIN)/python -m tests.support.catalogue

agents: ## Install the pinned agent CLIs that the tests drive
	@if [ "$$(cat .tools/pins 2>/dev/null)" = "$(AGENTS)" ]; then :; \
	elif command -v npm >/dev/null && npm install --prefix .tools --no-audit --no-fund $(AGENTS); \
	then echo "$(AGENTS)" > .tools/pins; \
	else echo "The agent CLIs need npm and Node 20; their tests will be skipped."; fi

runners: ## Install the test runners whose reports the tests read
	@[ -x .tools/runners/node_modules/.bin/mocha ] || npm install --prefix .tools/runners --no-audit --no-fund $(RUNNERS) \
	|| echo "Jest and Vitest need npm; their tests will be skipped."
	@for need in go:go-nocgo cargo:rust; do program=$${need%%:*}; \
	[ -x .tools/$$program/bin/$$program ] || command -v $$program >/dev/null \
	|| micromamba create -y -q -p "$(CURDIR)/.tools/$$program" -c conda-forge $${need##*:} \
	|| echo "$$program, or micromamba to fetch it, is missing; its tests will be skipped."; done

temporal: ## Install the Temporal server that the cluster's tests start, unless it is on PATH
	@if [ -x .tools/temporal/bin/temporal ] || command -v temporal >/dev/null; then :; \
	elif command -v micromamba >/dev/null; \
	then micromamba create -y -q -p "$(CURDIR)/.tools/temporal" -c conda-forge $(TEMPORAL); \
	else echo "Temporal's CLI, or micromamba to fetch it, is missing; its tests will be skipped."; fi

gitea: ## Install the Gitea server that the forge's tests start
	@[ -x .tools/gitea/bin/gitea ] || command -v gitea >/dev/null \
	|| micromamba create -y -q -p "$(CURDIR)/.tools/gitea" -c conda-forge $(GITEA) \
	|| echo "Gitea, or micromamba to fetch it, is missing; its tests will be skipped."

new-git: ## Install a git that takes hooks from its configuration
	@[ -x .tools/git/bin/git ] || micromamba create -y -q -p "$(CURDIR)/.tools/git" -c conda-forge $(NEW_GIT) \
	|| echo "micromamba is missing; the tests of a newer git will be skipped."

.tools/peers/.installed:
	npm install --prefix .tools/peers --no-audit --no-fund $(PEERS)
	@touch $@

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "layered needs Python 3.11 or later: make PYTHON=python3.11 ...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@

clean:
	rm -rf .venv .tools .demo dist
