# The common jobs; docs/building.md describes them and their variables.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
SETUPS := $(addprefix setup-,test guard install aarch64 s3 torch)
.PHONY: demo dev emu wheel wheel-aarch64 gpu-bundle docs lint format fuzz clean \
	build-dev build-sanitize setup-build setup-docs $(SETUPS) test test-c test-python test-torch \
	test-more test-release test-install test-sanitize test-threads test-machines test-aarch64

export PATH := $(CURDIR)/.venv/bin:$(PATH)
# Without bytecode, each of the tests' many processes would compile what it imports anew.
unexport PYTHONDONTWRITEBYTECODE

# The GPUs that kernels are compiled for. Tests here never run them, so one is enough for those.
SM ?= all
DEV_SM := $(if $(filter file,$(origin SM)),90,$(SM))

CHECKED := -DWARPIX_PYTHON=ON -DWARPIX_TESTS=ON -DWARPIX_WERROR=ON \
	-DCMAKE_BUILD_TYPE=RelWithDebInfo '-DWARPIX_CUDA_ARCHITECTURES=$(DEV_SM)'
DEV := $(CHECKED) -DWARPIX_BUNDLE_LIBRARIES=ON '-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O3 -g' \
	-DCMAKE_CXX_FLAGS_RELWITHDEBINFO=-g1 -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
# This one links the system's libraries, so that both kinds of build get tested.
SANITIZE := $(CHECKED) -DWARPIX_SANITIZE=ON '-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -g' \
	-DCMAKE_CXX_FLAGS_RELWITHDEBINFO=-g1 -DWARPIX_QUICK_KERNELS=ON

# Steps run at once, so that no core idles during a download or a test's wait. A pass of pytest
# takes every core, so those take turns, and the other steps give way to them.
AT_ONCE := --jobs --output-sync=target --no-print-directory
IN_TURN := flock build/.test-lock
GIVE_WAY := nice

# Some passes run one in ONE_IN of each test's cases. Each commit chooses others.
ONE_IN ?= 1
SEED ?= $(shell git rev-parse --short=10 HEAD 2>/dev/null || echo 0)
SHARE = --one-in=$(ONE_IN) --seed=$(SEED)

STAND_IN := WARPIX_CUDA_DRIVER='$(CURDIR)/build/emu/libcuda.so.1'
PYTEST := python -m pytest -q -n auto --maxprocesses 8
# These have targets of their own.
WITHOUT_APART := $(addprefix --ignore tests/,pytorch install project/test_release_guard.py)
# These spend their time in other projects' code, which no sanitizer or other GPU changes.
WITHOUT_OUTSIDERS := $(addprefix --ignore tests/,dask_xarray project interop/test_interop_jax.py) \
	$(addprefix --ignore ,$(filter-out %_requests.py,$(wildcard tests/source/remote/test_s3_*.py)))
# These are about size, time or memory, so the sanitizers leave them out of a share of the cases.
WITHOUT_LARGE := $(addprefix --ignore tests/,scale cli/test_cli_convert.py \
	write/test_write_outsiders.py)
# The other machines keep the rest of tests/scale, where sizes and scratch caps follow the GPU.
WITHOUT_HOST_COSTS := $(patsubst %,--ignore tests/scale/test_%.py,guest_containers hostile_files)
CTEST := ctest --output-on-failure --no-tests=error

demo: setup-build
	@bash scripts/demo.sh $(FILES)

dev: build-dev setup-test setup-s3

build-dev: setup-build
	@ln -sfn ../../build/bin/warpix .venv/bin/warpix
	@for site in .venv/lib/python3*/site-packages; do \
		echo '$(CURDIR)/build/python' >"$$site/warpix.pth"; done
	@bash scripts/build.sh build all $(DEV)

emu: setup-build
	@bash scripts/build.sh build warpix_emu $(DEV)

wheel: setup-build
	@$(GIVE_WAY) bash scripts/wheel.sh dist '$(SM)' wheel

# The kernels are the same for every kind of host.
KERNEL_IMAGE := $(CURDIR)/build/wheel/cmake/kernels.fatbin
wheel-aarch64: wheel
	@WARPIX_MACHINE=aarch64 $(GIVE_WAY) bash scripts/wheel.sh dist/aarch64 '$(SM)' wheel-aarch64 \
		--config-settings 'cmake.define.WARPIX_KERNEL_IMAGE=$(KERNEL_IMAGE)'

gpu-bundle: setup-build
	@bash scripts/gpu_bundle.sh '$(SM)'

test:
	@$(MAKE) $(AT_ONCE) test-c test-python test-torch

test-more:
	@$(MAKE) $(AT_ONCE) lint test-release test-install test-sanitize test-threads test-machines \
		test-aarch64 docs ONE_IN=$(if $(filter file,$(origin ONE_IN)),3,$(ONE_IN))

test-c: build-dev
	$(CTEST) --test-dir build

test-python: dev
	$(STAND_IN) $(IN_TURN) $(PYTEST) $(WITHOUT_APART) $(PYTEST_ARGS)

# PyTorch has an interpreter of its own, which keeps it from mypy and its libraries from the others.
test-torch: build-dev setup-torch
	$(STAND_IN) PYTHONPATH='$(CURDIR)/build/python' OMP_NUM_THREADS=1 \
		$(IN_TURN) .venv/torch/bin/$(PYTEST) tests/pytorch \
		tests/source/remote/test_fsspec.py::test_loader $(PYTEST_ARGS)

build-sanitize: setup-test
	@$(GIVE_WAY) bash scripts/build.sh build/sanitize all $(SANITIZE)

# Python is not instrumented, so the runtime is preloaded, and leaks are left to the C tests.
# ASan's use-after-return check, on by default in newer compilers, maps a second stack for each of
# the stand-in driver's fibers, which is over ten times slower.
test-sanitize: export ASAN_OPTIONS := detect_stack_use_after_return=0:allocator_may_return_null=1
test-sanitize: export UBSAN_OPTIONS := print_stacktrace=1
test-sanitize: build-sanitize
	$(CTEST) --test-dir build/sanitize
	$(IN_TURN) env PATH='$(CURDIR)/build/sanitize/bin':"$$PATH" \
		PYTHONPATH='$(CURDIR)/build/sanitize/python' \
		WARPIX_CUDA_DRIVER='$(CURDIR)/build/sanitize/emu/libcuda.so.1' \
		LD_PRELOAD="$$(cc -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
		ASAN_OPTIONS=$$ASAN_OPTIONS:detect_leaks=0 \
		$(PYTEST) --capture=sys $(SHARE) \
		$(WITHOUT_APART) $(WITHOUT_OUTSIDERS) $(if $(filter-out 1,$(ONE_IN)),$(WITHOUT_LARGE)) \
		$(PYTEST_ARGS)

test-install: dev wheel setup-install
	$(STAND_IN) SM='$(SM)' WARPIX_WHEEL="$$(echo '$(CURDIR)'/dist/warpix-*.whl)" \
		$(GIVE_WAY) python -m pytest -q tests/install $(PYTEST_ARGS)

test-aarch64: wheel-aarch64 setup-aarch64
	@$(GIVE_WAY) bash scripts/test_aarch64.sh dist/aarch64/warpix-*.whl '$(KERNEL_IMAGE)' \
		$(PYTEST_ARGS)

# The stand-in driver plays driver 525 with an sm_70 GPU, and then a small sm_86 GPU.
MACHINE_TESTS := test-machine-old test-machine-small
.PHONY: $(MACHINE_TESTS)
test-machines: $(MACHINE_TESTS)
$(MACHINE_TESTS): test-machine-%: dev
	WARPIX_EMU_MACHINE=$* $(IN_TURN) $(CTEST) --test-dir build
	WARPIX_EMU_MACHINE=$* $(STAND_IN) $(IN_TURN) $(PYTEST) $(SHARE) --without-cpu \
		$(WITHOUT_APART) $(if $(filter-out 1,$(ONE_IN)),$(WITHOUT_OUTSIDERS) $(WITHOUT_HOST_COSTS)) \
		$(PYTEST_ARGS)

test-release: build-dev setup-test setup-guard
	PYTHONPATH=scripts python -m release_guard build
	PYTHONPATH=scripts $(PYTEST) tests/project/test_release_guard.py $(PYTEST_ARGS)

# The site needs no build of warpix. Any warning fails it, such as that of a broken link or anchor.
docs: setup-docs
	@rm -rf build/site
	@$(GIVE_WAY) .venv/docs/bin/sphinx-build --quiet --fail-on-warning --fresh-env \
		--conf-dir scripts/site --doctree-dir build/site-cache . build/site
	@echo 'The manual is in build/site/index.html'

lint: build-dev setup-test
	@$(GIVE_WAY) bash scripts/lint.sh check $(FILES)

format: setup-test
	@bash scripts/lint.sh format $(FILES)

test-threads: emu
	@bash scripts/build.sh build races $(DEV)
	$(STAND_IN) build/tests/races

fuzz: setup-test
	@bash scripts/fuzz.sh '$(or $(SECONDS),600)' $(TARGET)

clean:
	rm -rf build dist

$(SETUPS): setup-build
setup-build setup-docs $(SETUPS): setup-%:
	@bash scripts/setup.sh $*
