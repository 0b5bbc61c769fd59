# Each target first installs what it needs and what is missing: Debian or Ubuntu packages, and tools
# into the target folder. CONTRIBUTING.md says what each test target covers.

CARGO ?= cargo
INSTALL_PACKAGES := packaging/install-packages
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
ARM64 := aarch64-unknown-linux-gnu
TEST_GROUPS := build run test
DRIVERS := $(abspath $(TARGET_DIR)/drivers)
WITH_DRIVERS := LD_LIBRARY_PATH="$(DRIVERS)/usr/lib/$(shell uname -m)-linux-gnu$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH}"
LINTERS := $(TARGET_DIR)/linters
BENCH_VENV := $(TARGET_DIR)/bench-venv
HOME_ASSISTANT := $(abspath $(TARGET_DIR)/home-assistant)
NTFY := $(abspath $(TARGET_DIR)/ntfy)/bin/ntfy
FLEET_TOOLS := $(abspath $(TARGET_DIR)/fleet-tools)/bin
CLIENT_VENV := $(abspath $(TARGET_DIR)/client-venv)
MODEL_VENV := $(TARGET_DIR)/model-venv
TOOLS := $(abspath $(TARGET_DIR)/tools)
PYTHON_FILES = $(shell git ls-files '*.py')
SHELL_FILES = $(shell git grep -lE '^.!/bin/(ba)?sh' -- ':!*.md' ':!*.rs')

# Always the whole workspace: a part of it has other features, and is compiled again.
NEXTEST := $(CARGO) nextest run --cargo-profile quick --workspace
PORTABILITY := test(/^portability::/)
# The digest of kernels/ when the portability tests last passed.
PORTABLE := .ci/portable-kernels
KERNELS_DIGEST = find kernels -type f | LC_ALL=C sort | xargs sha256sum | sha256sum | cut -c-64

# The Rust API that its user docs show must keep working. These lines of it export what they do not.
LAST_RELEASE := 7ccc08a
UNDOCUMENTED := ^pub (mod motion|mod candidates|type Shape)\b
BASELINE := $(TARGET_DIR)/last-release

export PATH := $(PATH):$(TOOLS)/bin:$(DRIVERS)/usr/bin
# Most of the tests' time goes into compiling kernels, which these settings of PoCL cut by a third.
test%: export POCL_WORK_GROUP_METHOD = loops
test%: export POCL_WORK_GROUP_SPECIALIZATION = 0

.NOTPARALLEL:
.PHONY: build demo bench deb deb-arm64 image image-multiarch lint ci-packages test test-all test-build \
	test-doc test-run test-changed-kernels test-portability test-mali test-api test-stories \
	test-debian-13 test-image test-home-assistant test-ntfy test-client test-model fit-tracker

build:
	$(INSTALL_PACKAGES) build run
	$(CARGO) build --release --workspace

demo:
	$(INSTALL_PACKAGES) build run demo
	$(CARGO) build --release --package flowsentry
	packaging/demo $(TARGET_DIR)/release/flowsentry target/demo

# DATA=folder scores on your own scenes; ONLY="flow stereo" picks parts of benches/compare, and
# ONLY=tracks runs benches/tracks, with any further ARGS. ONLY=detect needs MODEL=file.
MODEL_FILE = "$(or $(MODEL),$(error give MODEL=FILE, a YOLOX model in ONNX form))"
BUILT := GST_PLUGIN_PATH="$(abspath $(TARGET_DIR))/release" PATH="$(TARGET_DIR)/release:$$PATH"
ifeq ($(ONLY),tracks)
bench: $(BENCH_VENV)/installed
	$(INSTALL_PACKAGES) build run bench
	$(CARGO) build --release --workspace --bins --lib --examples
	@$(BUILT) $(BENCH_VENV)/bin/python -m benches.tracks --cache $(TARGET_DIR)/tracks-cache \
		$(if $(DATA),--data "$(DATA)") $(ARGS)
else ifeq ($(ONLY),detect)
bench: build $(MODEL_VENV)/installed $(DRIVERS)/unpacked
	$(INSTALL_PACKAGES) mali
	@$(BUILT) $(WITH_DRIVERS) $(MODEL_VENV)/bin/python -m benches.detector $(MODEL_FILE)
else
bench: build $(DRIVERS)/unpacked
	$(INSTALL_PACKAGES) bench mali
	@$(BUILT) $(WITH_DRIVERS) /usr/bin/python3 -m benches.compare --plot $(TARGET_DIR)/error-against-time.png \
		$(if $(DATA),--data "$(DATA)") $(if $(ONLY),--only $(ONLY))
endif

fit-tracker: test-build $(BENCH_VENV)/installed
	$(INSTALL_PACKAGES) run bench
	$(NEXTEST) --run-ignored only motion::film_stories
	$(CARGO) build --release --workspace --bins --lib --examples
	@$(BUILT) $(BENCH_VENV)/bin/python -m benches.tracks.fit --cache $(TARGET_DIR)/tracks-cache \
		--stories $(TARGET_DIR)/tmp/stories --data "$(DATA)"

$(BENCH_VENV)/installed: benches/requirements.txt
	$(INSTALL_PACKAGES) bench
	/usr/bin/python3 -m venv --system-site-packages $(BENCH_VENV)
	$(BENCH_VENV)/bin/pip install --quiet --requirement $<
	touch $@

test: test-doc test-run test-changed-kernels

test-all: test-doc test-run test-portability test-stories test-mali test-api

test-build:
	$(INSTALL_PACKAGES) $(TEST_GROUPS)
	$(CARGO) nextest --version >/dev/null 2>&1 || \
		$(CARGO) install --locked --root $(TOOLS) cargo-nextest@0.9.143
	$(NEXTEST) --no-run

test-doc: test-build
	$(CARGO) test --profile quick --workspace --doc

# ONLY="clips:: rules::" picks tests by name.
test-run: test-build
	$(NEXTEST) --test-threads $$(($$(nproc) + 2)) --filterset 'not $(PORTABILITY)' $(ONLY)

test-changed-kernels:
	@if $(KERNELS_DIGEST) | cmp -s - $(PORTABLE); \
	then echo "kernels/ is as it was when the portability tests last passed"; \
	else $(MAKE) test-portability; fi

test-portability: test-build $(DRIVERS)/unpacked
	$(INSTALL_PACKAGES) portability
	$(WITH_DRIVERS) OPENCL_VENDOR_PATH="$(DRIVERS)/etc/OpenCL/vendors" $(NEXTEST) --filterset '$(PORTABILITY)'
	$(KERNELS_DIGEST) >$(PORTABLE)

# Mesa's rusticl and Intel's compiler, with a vendors folder that has PoCL but not Mesa's Clover.
$(DRIVERS)/unpacked: packaging/system-packages.txt
	rm -rf $(DRIVERS) && mkdir -p $(DRIVERS)/etc/OpenCL/vendors
	$(INSTALL_PACKAGES) --unpack $(DRIVERS) drivers
	rm -f $(DRIVERS)/etc/OpenCL/vendors/mesa.icd $(DRIVERS)/etc/OpenCL/vendors/intel.icd
	ln -s /etc/OpenCL/vendors/pocl.icd $(DRIVERS)/etc/OpenCL/vendors
	touch $@

test-stories: test-build
	$(NEXTEST) --run-ignored only motion::stories_hold_over_seeds_and_in_colour

# Compiles every kernel with Mesa's Mali compiler under qemu. The first run takes about 10 minutes.
test-mali: test-build
	$(INSTALL_PACKAGES) mali
	$(NEXTEST) --run-ignored only --filterset '$(PORTABILITY) and test(mali)'

test-model: build $(MODEL_VENV)/installed
	$(BUILT) $(MODEL_VENV)/bin/python tests/model/agreement.py $(MODEL_FILE)

$(MODEL_VENV)/installed: tests/model/requirements.txt
	$(INSTALL_PACKAGES) bench
	/usr/bin/python3 -m venv $(MODEL_VENV)
	$(MODEL_VENV)/bin/pip install --quiet --requirement $<
	touch $@

# Without --release-type, a version below 1 would be allowed to break things. The check ignores
# Cargo.lock, so it must be told to pass over dependencies that need a newer Rust. It takes what is
# deprecated for public even where that is hidden.
test-api: export CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS = fallback
test-api:
	$(INSTALL_PACKAGES) build
	$(CARGO) semver-checks --version >/dev/null 2>&1 || \
		$(CARGO) install --locked --root $(TOOLS) cargo-semver-checks@0.51.0
	rm -rf $(BASELINE) && mkdir -p $(BASELINE) && git archive $(LAST_RELEASE) | tar -x -C $(BASELINE)
	sed -i -E 's/$(UNDOCUMENTED)/#[doc(hidden)] &/' $(BASELINE)/kernels/src/lib.rs $(BASELINE)/plugin/src/meta/mod.rs
	sed -i '/^#\[deprecated/d' $(BASELINE)/kernels/src/lib.rs $(BASELINE)/kernels/src/motion/mod.rs
	$(CARGO) semver-checks --baseline-root $(BASELINE) --release-type minor \
		--package flowsentry-kernels --package gst-plugin-oclvision

test-home-assistant: $(HOME_ASSISTANT)/installed test-build
	$(HOME_ASSISTANT)/bin/python tests/home_assistant/check.py \
		$(or $(FLOWSENTRY_TEST_BINARY),$(TARGET_DIR)/quick/flowsentry)
	HOME_ASSISTANT_PYTHON=$(HOME_ASSISTANT)/bin/python $(NEXTEST) --run-ignored only in_home_assistant

# Home Assistant needs a newer Python than Debian 12 has, so micromamba fetches one from conda-forge.
$(HOME_ASSISTANT)/installed: tests/home_assistant/requirements.txt
	micromamba create --yes --quiet --prefix $(HOME_ASSISTANT) --channel conda-forge python=3.14 uv
	$(HOME_ASSISTANT)/bin/uv pip install --quiet --python $(HOME_ASSISTANT)/bin/python --requirement $<
	touch $@

test-client: $(CLIENT_VENV)/installed test-build
	CLIENT_TOOLS=$(CLIENT_VENV)/bin $(NEXTEST) --run-ignored only a_generated_client

$(CLIENT_VENV)/installed: tests/client/requirements.txt
	$(INSTALL_PACKAGES) lint
	/usr/bin/python3 -m venv $(CLIENT_VENV)
	$(CLIENT_VENV)/bin/pip install --quiet --requirement $<
	touch $@

test-ntfy: $(NTFY) test-build
	NTFY=$(NTFY) $(NEXTEST) --run-ignored only real_ntfy

$(NTFY):
	micromamba create --yes --quiet --prefix $(abspath $(TARGET_DIR)/ntfy) --channel conda-forge ntfy=2.21.0

# On a base made here, so that it needs no registry. Needs root.
TEST_IMAGE := localhost/flowsentry-test
test-image: deb test-build $(FLEET_TOOLS)/kubectl
	$(INSTALL_PACKAGES) image test-image
	buildah inspect --type image $(TEST_IMAGE):base >/dev/null 2>&1 || packaging/container/build-base $(TEST_IMAGE):base
	$(MAKE) --old-file deb image BASE=$(TEST_IMAGE):base IMAGE=$(TEST_IMAGE):shipped
	$(MAKE) --old-file deb image BASE=$(TEST_IMAGE):base IMAGE=$(TEST_IMAGE):pocl PACKAGES=pocl-opencl-icd
	PATH="$(FLEET_TOOLS):$$PATH" $(NEXTEST) --run-ignored only --no-capture fleet::

$(FLEET_TOOLS)/kubectl:
	micromamba create --yes --quiet --prefix $(dir $(FLEET_TOOLS)) --channel conda-forge \
		docker-compose=5.5 etcd=3.4 kubernetes-client=1.34 kubernetes-server=1.34

# Tests and packages on Debian 13 (GStreamer 1.26), in an unpacked system. Needs root.
test-debian-13:
	$(INSTALL_PACKAGES) debian-13
	packaging/debian-13 sh -c 'make test deb && packaging/try-installs /build/debian'

deb: build
	packaging/build-debs $(TARGET_DIR)/release $(TARGET_DIR)/debian

# Needs Rust's library for the target: rustup target add aarch64-unknown-linux-gnu
deb-arm64:
	$(INSTALL_PACKAGES) build arm64
	packaging/cross-arm64 $(CARGO) build --release --workspace --target $(ARM64)
	packaging/cross-arm64 packaging/build-debs $(TARGET_DIR)/$(ARM64)/release $(TARGET_DIR)/debian

# IMAGE=name, BASE=image and PACKAGES="further packages" are optional.
IMAGE ?= localhost/flowsentry
BUILD_IMAGE := buildah build --layers --network host --file packaging/container/Containerfile
IMAGE_ARGS = $(if $(BASE),--build-arg BASE=$(BASE)) --build-arg PACKAGES="$(PACKAGES)" $(TARGET_DIR)/debian
image: deb
	$(INSTALL_PACKAGES) image
	$(BUILD_IMAGE) --tag $(IMAGE) $(IMAGE_ARGS)

# A list that is there already would keep its old images.
image-multiarch: deb deb-arm64
	$(INSTALL_PACKAGES) image image-multiarch
	{ buildah manifest rm $(IMAGE) || buildah rmi $(IMAGE); } 2>/dev/null || true
	$(BUILD_IMAGE) --platform linux/amd64,linux/arm64 --manifest $(IMAGE) $(IMAGE_ARGS)

# All at once, so that tests and linters can then run side by side.
ci-packages:
	$(INSTALL_PACKAGES) $(TEST_GROUPS) lint

# Clippy takes the tests' profile to share their macros and C libraries. It locks that profile's
# folder, so it comes last, when tests that run beside it have started.
lint: $(LINTERS)/installed $(LINTERS)/node_modules
	$(INSTALL_PACKAGES) build test lint
	$(CARGO) fmt --check
	shellcheck $(SHELL_FILES)
	$(LINTERS)/bin/ruff check $(PYTHON_FILES)
	$(LINTERS)/bin/mypy --strict --ignore-missing-imports $(PYTHON_FILES)
	NODE_PATH=$(LINTERS)/node_modules $(LINTERS)/node_modules/.bin/eslint \
		--config .ci/eslint.config.js src/web/page
	$(CARGO) clippy --profile quick --workspace --all-targets -- -D warnings

$(LINTERS)/installed: .ci/linters.txt
	$(INSTALL_PACKAGES) lint
	/usr/bin/python3 -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet --requirement $<
	touch $@

$(LINTERS)/node_modules: $(LINTERS)/installed
	npm install --silent --no-save --ignore-scripts --prefix $(LINTERS) \
		eslint@9.39.5 @eslint/js@9.39.5 globals@17.15.1
	touch $@
