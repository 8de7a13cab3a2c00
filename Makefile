# Every target sets up what it needs inside this folder, and none asks for sudo.

VENV ?= .venv
PORT ?= 3000
PARALLEL ?= --numprocesses auto --maxprocesses 4 --dist loadfile
RUN = PATH="$(abspath $(VENV))/bin:$(CURDIR)/.tools/bin:$$PATH"

.PHONY: demo test test-slow test-cluster lint lock redis

demo: $(VENV)/.installed redis
	@$(RUN) shelfwise demo --port $(PORT)

test: $(VENV)/.installed-dev redis
	@$(RUN) pytest -m "not slow" $(PARALLEL) $(ARGS)

test-slow: $(VENV)/.installed-dev redis
	@$(RUN) pytest -m slow $(PARALLEL) $(ARGS)

test-cluster: $(VENV)/.installed-dev redis
	@$(RUN) pytest -m "not slow" --cluster tests/store tests/serving tests/pipeline tests/log \
		tests/ratings tests/recommend $(ARGS)

lint: $(VENV)/.installed-dev
	@$(RUN) ruff check .
	@$(RUN) ruff format --check .
	@$(RUN) mypy
	@$(RUN) lint-imports --no-cache

lock:
	@scripts/uv pip compile --quiet --universal --no-header --no-annotate \
		--all-extras --group dev pyproject.toml --output-file requirements.lock $(ARGS)

redis:
	@scripts/get-redis

$(VENV)/.installed: pyproject.toml requirements.lock
	@scripts/install $(VENV)
	@touch $@

$(VENV)/.installed-dev: pyproject.toml requirements.lock
	@scripts/install $(VENV) --group dev
	@touch $@ $(VENV)/.installed
