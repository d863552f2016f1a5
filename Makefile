# Each target first installs what it is missing. docs/building.md has the details.
export PATH := $(CURDIR)/.venv/bin:$(CURDIR)/.toolchain/bin:/usr/lib/llvm-22/bin:$(PATH)
export CCACHE_BASEDIR := $(CURDIR)
export CMAKE_CXX_COMPILER_LAUNCHER := ccache
PYTHON := .venv/bin/python
CXX_FILES = $(shell find src include python/native tests/cpp examples -name '*.cpp' -o -name '*.h')
MSL_FILES = $(shell find msl -type f)

.PHONY: demo test bench lint format wheel test-install build setup clean
.NOTPARALLEL:

demo: build
	$(PYTHON) examples/softmax.py

test: build .venv/has-test build/third_party
	ctest --preset dev
	$(PYTHON) -m pytest

bench: build .venv/has-bench
	scripts/setup.sh peers
	$(PYTHON) -m bench

lint: build .venv/has-lint
	clang-format --dry-run --Werror $(CXX_FILES) $(MSL_FILES)
	ruff check && ruff format --check
	mypy
	printf '%s\n' $(filter %.cpp,$(CXX_FILES)) | xargs -n 1 -P $$(nproc) clang-tidy --quiet -p build/dev

format: .venv/has-lint
	clang-format -i $(CXX_FILES) $(MSL_FILES)
	ruff check --fix --exit-zero --quiet && ruff format

wheel: .venv/has-build
	$(PYTHON) -m pip wheel --no-deps --wheel-dir dist .

test-install: .venv/has-build
	scripts/test-install.sh $(PYTHON)

build: .venv/has-build
	test -f build/dev/build.ninja || CC=clang CXX=clang++ cmake --preset dev
	cmake --build --preset dev

setup: .venv/has-build

clean:
	rm -rf build dist python/anymetal/*.so

# The editable install leaves the compiling to CMake.
.venv/has-build: pyproject.toml scripts/setup.sh
	scripts/setup.sh toolchain
	$(PYTHON) -m pip install --quiet 'pip>=25.1'
	$(PYTHON) -m pip install --quiet --group build
	$(PYTHON) -m pip install --quiet --no-build-isolation --editable . \
	  -Cwheel.cmake=false -Ceditable.mode=inplace
	touch $@

.venv/has-%: .venv/has-build
	$(PYTHON) -m pip install --quiet --group $*
	touch $@

build/third_party: scripts/fetch-kernels.sh | .venv/has-build
	scripts/fetch-kernels.sh $(PYTHON) $@
