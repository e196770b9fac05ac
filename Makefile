PYTHON ?= python3
NEWEST_PYTHON := 3.15.1
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
READY := $(VENV)/.installed
PYTEST := $(BIN)/pytest

.DEFAULT_GOAL := help
.PHONY: help run demo test test-newest-python test-postgres test-flows test-histories test-faults test-repositories test-sandbox test-tools test-forge test-web test-web-firefox test-connector test-ops test-deploy test-images test-clients test-install test-upgrade chaos fuzz bench lint format proto manifests pins

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  make %-18s %s\n", $$1, $$2}' Makefile

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

run: $(READY) ## Start Taskyard on SQLite
	$(BIN)/taskyard up

demo: $(READY) ## Watch a task survive the loss of its machine; needs no AI account
	$(BIN)/python docs/examples/demo/demo.py

# Files are handed out in this order, the slowest first, so that no worker is left with a long one at the end.
test: $(READY) ## Run the tests that need only Python and git
	$(PYTEST) -n 4 --dist loadfile --no-loadscope-reorder -m "not postgres" tests/system tests/store tests/unit tests/fuzz

test-newest-python: ## Run `make test` on the newest Python, from conda-forge
	python=$$(tests/support/conda-env python python=$(NEWEST_PYTHON))/bin/python && \
	  $(MAKE) --no-print-directory test PYTHON="$$python" VENV=.cache/python-$(NEWEST_PYTHON)

test-postgres: $(READY) ## Run the tests of `make test` that need PostgreSQL
	$(PYTEST) -n 3 --dist loadfile -m postgres tests/system tests/store tests/unit

test-flows: $(READY) ## Take tasks, issues and workflows from start to end through real runtimes
	$(PYTEST) -n 4 --dist loadfile tests/flows

test-histories: $(READY) ## Hold the store to its promises over some hundreds of random histories
	$(PYTEST) -n 2 --timeout 900 --hypothesis-profile histories -k sqlite tests/store/test_task_machine.py tests/store/test_workflow_histories.py

test-faults: $(READY) ## Kill, freeze and cut off runtimes and services, one fault at a time
	$(PYTEST) -n 4 tests/faults

test-sandbox: $(READY) ## Run agents in real sandboxes, among decoys and with no network but loopback
	tests/sandbox/run

test-repositories: $(READY) ## Test submodules, LFS, filters and partial clones; needs git-lfs
	$(PYTEST) -n 2 tests/repositories

test-tools: $(READY) ## Install the real coding tools, and run them against a model stand-in
	tests/tools/run

test-forge: $(READY) ## Take tickets to merged pull requests on a real Gitea
	tests/forge/run

test-web: $(READY) ## Test the console in Chromium
	$(PYTEST) tests/web

test-web-firefox: $(READY) ## Run the console's tests that depend most on the browser in Firefox
	TASKYARD_TEST_BROWSER=firefox $(PYTEST) -m both_browsers tests/web

test-connector: $(READY) ## Test notifications against a real mail server
	$(PYTEST) -n 2 tests/connector

test-ops: $(READY) ## Test TLS, token rotation, monitoring, backup and restore
	$(PYTEST) -n 2 tests/operations

test-deploy: $(READY) ## Apply the manifests to a real API server, and run what they describe
	tests/deploy/run

test-images: $(READY) ## Build the two images with buildah, and run their services; needs root
	tests/images/run

test-clients: $(READY) ## Call the API from grpcurl and Node
	tests/clients/run

test-install: $(READY) ## Install from a wheel and from a git URL, outside the checkout, and run a task
	$(PYTEST) tests/install

test-upgrade: $(READY) ## Install each release from git's history, upgrade from it, and use its clients
	$(PYTEST) -n 2 tests/upgrade

chaos: $(READY) ## Check the promises under seeded faults; options go in ARGS
	$(BIN)/python -m tests.chaos $(ARGS)

fuzz: $(READY) ## Search for input that breaks a parser, for a CPU-minute each; options go in ARGS
	$(BIN)/python -m tests.fuzz $(ARGS)

bench: $(READY) ## Measure throughput and latency; ARGS names other benchmarks
	$(BIN)/python -m tests.benchmarks $(ARGS)

lint: $(READY) ## Check style, types, imports, protos and generated files
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/buf format --diff --exit-code
	$(BIN)/python protos/generate.py --check
	$(BIN)/python protos/breaking.py

format: $(READY) ## Fix what can be fixed by machine
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIN)/buf format --write

proto: $(READY) ## Generate the code and the API reference from protos/
	$(BIN)/python protos/generate.py

manifests: $(READY) ## Generate deploy/kubernetes from the Helm chart
	PATH="$$(tests/deploy/tools)/bin:$$PATH" $(BIN)/python deploy/helm/generate.py deploy/kubernetes

pins: ## Pin the newest versions that pyproject.toml allows
	$(PYTHON) -m venv --clear .cache/pins
	.cache/pins/bin/pip install --quiet --editable '.[dev]'
	{ head -n 1 constraints.txt; .cache/pins/bin/pip freeze --exclude-editable; } > .cache/constraints.txt
	mv .cache/constraints.txt constraints.txt
