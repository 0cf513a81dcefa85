# Every target sets up what it needs, in .venv. Only Python 3.14 or later is assumed.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test lint bench peers lock clean

demo: $(INSTALLED)
	$(BIN)/nidsmith demo

test: $(INSTALLED)
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED) peers
	$(BIN)/python -m benchmarks $(NAMES)

# The peers' licences and sizes keep them out of .venv.
peers: .peers/installed

lock: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.14 --extra dev --no-header --no-annotate \
		pyproject.toml --output-file requirements.lock

clean:
	rm -rf .venv .peers .bench nidsmith-demo

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv

$(INSTALLED): requirements.lock pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python .venv --requirement requirements.lock --editable .
	touch $@

.peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv .peers
	.peers/bin/python -m pip install --quiet --requirement $<
	touch $@
