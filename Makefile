# The front door; `make help` lists the targets. CMakeLists.txt describes the build itself.

BUILD ?= build
DEPS ?= conda
JOBS ?= $(shell n=$$(nproc); echo $$((n < 16 ? n : 16)))
CMAKE_ARGS ?=
BUILD_ARGS ?=
FUZZ ?= nifti numpy contours manifest tfrecords
FUZZ_SECONDS ?= 600
PREFIX ?= $(HOME)/.local

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
MAKEFLAGS += --no-print-directory
.DELETE_ON_ERROR:
.NOTPARALLEL:

OUT := $(abspath $(BUILD))
IN_ENV := . "$(OUT)/env.sh" &&
# The longest go first, so that the two workers end together.
LONG_TESTS := tests/system/test_package.py tests/system/test_jobs.py
SYSTEM_TESTS := $(LONG_TESTS) $(filter-out $(LONG_TESTS),$(wildcard tests/system/test_*.py))
# The packages are locked for linux-64. Elsewhere, the latest that fit are taken.
ENVIRONMENT := environment$(if $(filter x86_64-%linux-gnu,$(MAKE_HOST)),.lock).yml
CTEST := ctest --output-on-failure --no-tests=error
# libFuzzer needs Clang. The tools have one, which is to use the system's standard library.
CLANG_ARGS = -DCMAKE_CXX_COMPILER="$(OUT)/tools/bin/clang++-22" -DCMAKE_CXX_FLAGS="--no-default-config -w \
             --sysroot=/ --gcc-install-dir=$(dir $(shell g++ -print-libgcc-file-name))"

ifeq ($(DEPS),conda)
  LIBRARIES := $(BUILD)/deps/.installed
  DEPS_BIN := :$(OUT)/deps/bin
  # The environment's own MPI wrappers would call a compiler that it does not have.
  DEPS_ARGS := -G Ninja -DCMAKE_PREFIX_PATH="$(OUT)/deps" -DCMAKE_BUILD_RPATH="$(OUT)/deps/lib" \
               -DCMAKE_EXE_LINKER_FLAGS="-L$(OUT)/deps/lib"
  export OMPI_CC := $(CC)
else ifneq ($(DEPS),system)
  $(error DEPS must be conda or system)
endif

.PHONY: all program checker install package demo bench test test-system test-all sanitized sanitize races fuzz \
        gpu-check lint format commands locks clean help

all: $(BUILD)/CMakeCache.txt ## build the program and its tests
	@$(IN_ENV) cmake --build $(BUILD) -j $(JOBS) -- $(BUILD_ARGS)

program: $(BUILD)/CMakeCache.txt ## build only the program
	@$(IN_ENV) cmake --build $(BUILD) -j $(JOBS) --target voxtrain

# What is installed serves every card, even from a folder in which .ci/run built for one.
checker: $(BUILD)/CMakeCache.txt
	@$(IN_ENV) cmake -S . -B $(BUILD) -DVOXTRAIN_ALL_GPUS=ON > /dev/null
	@$(IN_ENV) cmake --build $(BUILD) -j $(JOBS) --target voxtrain gpu_check

install: checker ## install the program, its libraries, its checks and its job scripts under PREFIX
	@$(IN_ENV) scripts/install $(BUILD) "$(DESTDIR)$(PREFIX)"

package: checker ## the same as an archive, which runs wherever it is unpacked
	@$(IN_ENV) scripts/package $(BUILD)

demo: program ## train on phantoms, or on DATA=folder, and print the Dice
	@$(IN_ENV) scripts/demo "$${DATA:-}"

bench: program $(BUILD)/peers/.installed $(BUILD)/dali/.installed ## time us beside the peers; DATA=folder adds pack and predict
	@$(IN_ENV) $(BUILD)/peers/bin/python bench/compare.py all --dali $(BUILD)/dali/bin/python $${DATA:+--data "$$DATA"}

test: all ## run the tests that need only the build
	@$(IN_ENV) $(CTEST) --test-dir $(BUILD) -j 2

test-system: all $(BUILD)/tools/.installed ## run those that need Python or servers
	@$(IN_ENV) $(BUILD)/tools/bin/pytest -ra --durations=20 -n 2 --dist loadfile --no-loadscope-reorder $(SYSTEM_TESTS)

test-all: test test-system ## run both

sanitized: $(BUILD)/sanitize/CMakeCache.txt
	@$(IN_ENV) cmake --build $(BUILD)/sanitize -j $(JOBS) -- $(BUILD_ARGS)

sanitize: sanitized ## run the unit tests and the CUDA kernels under ASan and UBSan
	@$(IN_ENV) $(CTEST) --test-dir $(BUILD)/sanitize -j $(JOBS)

# UCX, which MPI brings, would hook into a thread's exit after ThreadSanitizer has forgotten the thread.
races: $(BUILD)/CMakeCache.txt ## run the tests of the feed, the caches and the backup under ThreadSanitizer
	@$(IN_ENV) cmake --build $(BUILD) -j $(JOBS) --target race_tests
	@$(IN_ENV) UCX_MEM_EVENTS=no TSAN_OPTIONS=halt_on_error=1 timeout 600 $(BUILD)/tests/race_tests

fuzz: $(BUILD)/CMakeCache.txt $(BUILD)/tools/.installed ## run libFuzzer on each reader in FUZZ, for FUZZ_SECONDS
	@$(IN_ENV) cmake -S . -B $(BUILD)/fuzz $(DEPS_ARGS) $(CLANG_ARGS) \
	  -DVOXTRAIN_SANITIZE=ON -DVOXTRAIN_FUZZ=ON -DVOXTRAIN_CUDA=OFF -DVOXTRAIN_S3=OFF
	@$(IN_ENV) cmake --build $(BUILD)/fuzz -j $(JOBS) --target fuzzer
	@$(IN_ENV) scripts/fuzz $(BUILD)/fuzz $(JOBS) $(FUZZ_SECONDS) $(FUZZ)

gpu-check: ## check and time a GPU; needs only CMake and NVIDIA's toolkit and libraries
	@JOBS=$(JOBS) scripts/gpu-check $(BUILD) $(CMAKE_ARGS)

lint: $(BUILD)/CMakeCache.txt $(BUILD)/tools/.installed ## run the linters and the type checker
	@scripts/lint check $(BUILD) $(JOBS)

format: $(BUILD)/tools/.installed ## format the sources in place
	@scripts/lint fix $(BUILD) $(JOBS)

commands: program ## write docs/commands.md from the program's --help
	@$(IN_ENV) scripts/commands-page > docs/commands.md

locks: ## solve each environment.yml afresh, and write its environment.lock.yml
	@for folder in . tests bench; do \
	  scripts/install-packages $$folder/environment.yml $(BUILD)/solved; \
	  scripts/lock-packages $(BUILD)/solved > $$folder/environment.lock.yml; \
	done
	@rm -r $(BUILD)/solved

clean: ## remove what was compiled, but keep the installed packages
	@[[ ! -f $(BUILD)/env.sh ]] || find $(BUILD) -mindepth 1 -maxdepth 1 ! -name deps ! -name tools ! -name peers ! -name dali -exec rm -r {} +

help:
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-12s %s\n", $$1, $$2 }' Makefile

$(BUILD)/deps/.installed: $(ENVIRONMENT)
	@scripts/install-packages $< $(@D)

$(BUILD)/tools/.installed: tests/$(ENVIRONMENT)
	@scripts/install-packages $< $(@D)

$(BUILD)/peers/.installed: bench/$(ENVIRONMENT)
	@scripts/install-packages $< $(@D)

$(BUILD)/dali/.installed: bench/dali.yml
	@scripts/install-packages $< $(@D)

$(BUILD)/env.sh: $(LIBRARIES)
	@mkdir -p $(BUILD)
	@echo 'export PATH="$(OUT)/bin$(DEPS_BIN):$$PATH"' > $@

# New arguments need a new configuration, and only CMake can tell whether they are new.
ifneq ($(CMAKE_ARGS),)
  .PHONY: $(BUILD)/CMakeCache.txt $(BUILD)/sanitize/CMakeCache.txt
endif
$(BUILD)/CMakeCache.txt: $(BUILD)/env.sh
	@$(IN_ENV) command -v cmake > /dev/null || { echo "voxtrain needs CMake 3.25 or later; load its module." >&2; exit 1; }
	@$(IN_ENV) cmake -S . -B $(BUILD) $(DEPS_ARGS) $(CMAKE_ARGS)
	@touch $@

$(BUILD)/sanitize/CMakeCache.txt: $(BUILD)/env.sh
	@$(IN_ENV) cmake -S . -B $(@D) $(DEPS_ARGS) $(CMAKE_ARGS) -DVOXTRAIN_SANITIZE=ON -DVOXTRAIN_S3=OFF
	@touch $@
