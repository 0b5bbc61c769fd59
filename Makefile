# Each target first installs the Debian or Ubuntu packages that it needs and that are missing.

CARGO ?= cargo
INSTALL_PACKAGES := packaging/install-packages
TARGET_DIR := $(or $(CARGO_TARGET_DIR),target)
ARM64 := aarch64-unknown-linux-gnu
TEST_GROUPS := build run test $(filter test-x86_64,test-$(shell uname -m))
LINTERS := $(TARGET_DIR)/linters
PYTHON_FILES = $(shell git ls-files '*.py')
SHELL_FILES = $(shell git grep -lE '^.!/bin/(ba)?sh' -- ':!*.md' ':!*.rs')

.PHONY: build demo bench test lint ci-packages deb deb-arm64

build:
	$(INSTALL_PACKAGES) build run
	$(CARGO) build --release --workspace

demo:
	$(INSTALL_PACKAGES) build run demo
	$(CARGO) build --release --package flowsentry
	packaging/demo $(or $(CARGO_TARGET_DIR),target)/release/flowsentry target/demo

# DATA=folder scores on your own scenes; ONLY="flow stereo" picks parts. See benches/compare.
bench: build
	$(INSTALL_PACKAGES) bench
	@GST_PLUGIN_PATH="$(TARGET_DIR)/release" PATH="$(TARGET_DIR)/release:$$PATH" \
		/usr/bin/python3 -m benches.compare --plot docs/images/error-against-time.png \
		$(if $(DATA),--data "$(DATA)") $(if $(ONLY),--only $(ONLY))

# Most of the time goes into compiling kernels, which these settings of PoCL cut by a third.
test: export POCL_WORK_GROUP_METHOD = loops
test: export POCL_WORK_GROUP_SPECIALIZATION = 0
test:
	$(INSTALL_PACKAGES) $(TEST_GROUPS)
	$(CARGO) test --profile quick --workspace

deb: build
	packaging/build-debs $(TARGET_DIR)/release $(TARGET_DIR)/debian

# Needs Rust's library for the target: rustup target add aarch64-unknown-linux-gnu
deb-arm64:
	$(INSTALL_PACKAGES) build arm64
	packaging/cross-arm64 $(CARGO) build --release --workspace --target $(ARM64)
	packaging/cross-arm64 packaging/build-debs $(TARGET_DIR)/$(ARM64)/release $(TARGET_DIR)/debian

# All at once, so that `test` and `lint` can then run side by side.
ci-packages:
	$(INSTALL_PACKAGES) $(TEST_GROUPS) lint

lint: $(LINTERS)/installed
	$(INSTALL_PACKAGES) build test lint
	$(CARGO) fmt --check
	$(CARGO) clippy --workspace --all-targets -- -D warnings
	shellcheck $(SHELL_FILES)
	$(if $(PYTHON_FILES),$(LINTERS)/bin/ruff check $(PYTHON_FILES))
	$(if $(PYTHON_FILES),$(LINTERS)/bin/mypy --strict --ignore-missing-imports $(PYTHON_FILES))

$(LINTERS)/installed: .ci/linters.txt
	$(INSTALL_PACKAGES) lint
	/usr/bin/python3 -m venv $(LINTERS)
	$(LINTERS)/bin/pip install --quiet --requirement $<
	touch $@
