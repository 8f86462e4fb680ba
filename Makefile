# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin
SOURCES := $(shell find cpp python -type f -not -name '*.pyc') CMakeLists.txt pyproject.toml
CPP := $(filter %.cpp %.hpp,$(SOURCES))

.PHONY: demo test sanitize bench lint format clean

demo: .venv/extra-plot
	$(BIN)/pip install --quiet pandas
	$(BIN)/python examples/three_loops.py
	$(BIN)/python examples/report.py

# Once for each instruction set that this CPU has.
test: .venv/extra-test
	set -e; isas=$$($(BIN)/python -c 'from gdcore import _core; print(*_core.instruction_sets)'); \
	for isa in $$isas; do echo "GDCORE_ISA=$$isa"; GDCORE_ISA=$$isa $(BIN)/pytest -q; done

# A build of its own, beside the usual one. Python is not instrumented, hence the preloading.
sanitize: .venv/extra-test
	$(BIN)/pip install --quiet --no-deps --upgrade --target build/sanitized -C cmake.define.GDCORE_SANITIZE=ON .
	PYTHONPATH=build/sanitized ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	$(BIN)/pytest -q --capture=sys -m "not whole_process"

bench: .venv/extra-bench
	$(BIN)/python benchmarks/run.py $(RACES)

lint: .venv/linters
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(BIN)/python .ci/tidy.py

format: .venv/linters
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CPP)

clean:
	rm -rf .venv build

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade 'pip>=25.1'

.venv/installed: $(SOURCES) | $(BIN)/python
	$(BIN)/pip install --quiet .
	touch $@

# The requirements alone: asking pip for ".[extra]" would compile the core again.
.venv/extra-%: .venv/installed
	$(BIN)/python -c 'import tomllib; extras = tomllib.load(open("pyproject.toml", "rb"))["project"]["optional-dependencies"]; print(*extras["$*"], sep="\n")' > $@.txt
	$(BIN)/pip install --quiet -r $@.txt
	touch $@

.venv/linters: .venv/installed
	$(BIN)/pip install --quiet --group lint
	touch $@
