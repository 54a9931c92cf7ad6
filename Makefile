PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
# Twice the cores, because many tests wait for an agent or a deadline.
WORKERS ?= $(shell $(PYTHON) -c 'import os; print(min(2 * os.cpu_count(), 8))')
NEW_ENOUGH = $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("guard needs Python 3.11 or later: name one with PYTHON=")'

.PHONY: demo check test trial soak fuzz lint agents tools lock

# Watch guard confine an agent, stop its loop and undo its damage. Needs no account.
demo: .demo/.installed
	@.demo/bin/guard demo

# guard alone, at the versions in the lock file.
.demo/.installed: pyproject.toml requirements.lock
	@$(NEW_ENOUGH)
	@echo "Installing guard into .demo/"
	@$(PYTHON) -m venv .demo
	@sed -n 's/^\([a-z].*\) \\$$/\1/p' requirements.lock > .demo/versions.txt
	@.demo/bin/pip install --quiet --quiet --disable-pip-version-check --no-compile --constraint .demo/versions.txt --editable .
	@touch $@

# Lint, and the tests that need no real agent and no tool. It installs neither.
check: lint
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal -m "not external" $(ARGS)

# Every test, on the real agent CLIs too. Pass pytest's arguments in ARGS.
test: agents tools
	$(BIN)/pytest --numprocesses $(WORKERS) --dist worksteal $(ARGS)

# Try older releases of one agent, to find its lowest version: ARGS="codex 0.169.1 0.170.0".
trial: agents
	$(BIN)/python -m tests.trial $(ARGS)

# 1,000 runs with random faults and kill points. It takes about half an hour.
soak: agents
	$(BIN)/python -m tests.soak $(ARGS)

fuzz: $(INSTALLED)
	$(BIN)/pip install --quiet atheris
	$(BIN)/python -m tests.fuzz -max_total_time=600 $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=.typing $(BIN)/lint-imports --no-logo
	$(BIN)/zizmor --offline --quiet .github/workflows action.yml .ci/upload/action.yml

# The pinned agent CLIs, into .agents/. With AGENT_RELEASE=latest, the newest that npm has.
agents: $(INSTALLED)
	$(BIN)/python -m tests.support.install_agents $(AGENT_RELEASE)

# What the tests of the Action, of installing and of the HTML page need.
tools: agents
	bash .ci/install-tools

# Run after changing the dependencies in pyproject.toml.
lock: $(INSTALLED)
	$(BIN)/uv pip compile --quiet --universal --generate-hashes --python-version 3.11 \
		--custom-compile-command "make lock" --group dev --output-file requirements.lock pyproject.toml

$(INSTALLED): pyproject.toml requirements.lock
	@$(NEW_ENOUGH)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --quiet --disable-pip-version-check --require-hashes --requirement requirements.lock
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	touch $@
