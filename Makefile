# Every rule builds the whole workspace in one profile, so that wasmtime is compiled only once.
BUILD := --locked --release --workspace
GUEST_TARGET := wasm32-wasip2
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
KUBETRIAL := $(TARGET)/release/kubetrial
PYTHON_TOOLS := $(TARGET)/python-tools
CHECKERS := $(TARGET)/checkers
SEMVER_CHECKS := $(TARGET)/semver-checks/bin/cargo-semver-checks
SCRIPTS = $(shell git grep --files-with-matches -E '^#!.*sh$$' -- .ci fuzz tools)
# The release before this commit. The first has no tag.
RELEASE ?= $(shell git describe --tags --abbrev=0 --match 'v*' HEAD^ 2>/dev/null || echo 05cf4ae)
WITH_GO := PATH="$(TARGET)/go/bin:$$PATH"
# Recordings use the Kubernetes programs in KUBERNETES_BIN, or else install those of test-live.
RECORDING_BIN := $(or $(KUBERNETES_BIN),$(TARGET)/control-plane/bin)
# The tests' unoptimised binary goes to a folder of its own, and leaves that one alone.
TEST := CARGO_BUILD_BUILD_DIR="$(TARGET)" CARGO_TARGET_DIR="$(TARGET)/test" \
	cargo test $(BUILD) --config .cargo/test.toml
LINT_PART := cargo clippy --locked --profile parts
# With --jobs, cargo would take make's limit for its own.
unexport MAKEFLAGS MFLAGS

.PHONY: build demo test test-browser test-live test-install lint lint-python package bench guest-target
.PHONY: fuzz record-consequences record-configurations recording-bin lint-go go-toolchain
.PHONY: lint-rust lint-parts lint-upkeep advisories semver picture checkers

build: guest-target
	cargo build $(BUILD) --bin kubetrial

demo: build
	@"$(KUBETRIAL)" demo

# SUITE is a folder of tests/ or `lib`, and ONLY a part of the tests' names.
test: guest-target
	$(TEST) $(if $(SUITE),$(if $(filter lib,$(SUITE)),--lib,--test $(SUITE))) $(ONLY)

# Needs Chromium.
test-browser: guest-target
	$(TEST) --test browser

# Needs micromamba, mamba or conda, to install etcd and Kubernetes into the target folder.
test-live: guest-target
	tools/install-control-plane "$(TARGET)/control-plane"
	PATH="$(TARGET)/control-plane/bin:$$PATH" $(TEST) --test live

# Needs Python and docker-registry.
test-install: guest-target go-toolchain
	$(WITH_GO) go test -C guest-sdk/go ./...
	$(WITH_GO) cargo test $(BUILD) --test install

lint: lint-rust lint-upkeep lint-python lint-go lint-parts

lint-rust: guest-target
	cargo fmt --all --check
	cargo clippy $(BUILD) --all-targets --test '*' --features kubetrial-fuzz/targets -- --deny warnings
	RUSTDOCFLAGS="--deny warnings" cargo doc $(BUILD) --no-deps --lib

# The library as embedders build it, and the guests for their own target.
lint-parts: guest-target
	$(LINT_PART) --package kubetrial --no-default-features -- --deny warnings
	$(LINT_PART) --package kubetrial --no-default-features -- --deny warnings --cfg kubetrial_no_http
	$(LINT_PART) --workspace --exclude kubetrial --exclude kubetrial-test-support \
		--exclude kubetrial-fuzz --target $(GUEST_TARGET) -- --deny warnings

# Needs Python, and installs its tools into the target folder.
lint-python:
	python3 -m venv "$(PYTHON_TOOLS)"
	"$(PYTHON_TOOLS)/bin/pip" install --quiet ruff==0.17.8 mypy==2.5.0 types-PyYAML==6.0.12.20261226
	"$(PYTHON_TOOLS)/bin/ruff" format --no-cache --check
	"$(PYTHON_TOOLS)/bin/ruff" check --no-cache
	"$(PYTHON_TOOLS)/bin/mypy" --cache-dir "$(PYTHON_TOOLS)/mypy" bench/*.py
	"$(PYTHON_TOOLS)/bin/mypy" --cache-dir "$(PYTHON_TOOLS)/mypy" --strict --scripts-are-modules \
		tools/record-* tools/recorder

lint-go: go-toolchain
	$(WITH_GO) tools/lint-go

# The shell scripts, the workflows, and the dependencies' licences and duplicates.
lint-upkeep: checkers
	"$(CHECKERS)/bin/shfmt" --indent 2 --diff $(SCRIPTS)
	"$(CHECKERS)/bin/shellcheck" $(SCRIPTS)
	"$(CHECKERS)/bin/actionlint" -shellcheck "$(CHECKERS)/bin/shellcheck"
	"$(CHECKERS)/bin/cargo-deny" --locked check licenses bans sources

# Needs the RustSec database, which it fetches.
advisories: checkers
	"$(CHECKERS)/bin/cargo-deny" --locked check advisories

# Holds both crates' Rust API to that of RELEASE, with the default features and with none.
semver: guest-target $(SEMVER_CHECKS)
	"$(SEMVER_CHECKS)" semver-checks --baseline-rev $(RELEASE) --release-type minor \
		--package kubetrial --package kubetrial-guest --default-features
	"$(SEMVER_CHECKS)" semver-checks --baseline-rev $(RELEASE) --release-type minor \
		--package kubetrial --only-explicit-features

# Unoptimised, since that builds in half the time.
$(SEMVER_CHECKS):
	cargo install --locked --debug --root "$(TARGET)/semver-checks" cargo-semver-checks@0.51.0

# Needs Chromium.
picture: build
	tools/picture "$(KUBETRIAL)" $(or $(PICTURE),docs/report.png)

# Needs a C++ compiler, and installs cargo-fuzz into the target folder.
fuzz: guest-target
	fuzz/run $(or $(SECONDS),300) $(TARGETS)

package: guest-target
	tools/package

# bench/README.md explains the variables.
bench: build
	$(WITH_GO) bench/run $(ROWS) --kubetrial "$(KUBETRIAL)" --nodes $(or $(NODES),5000) --repeats $(or $(REPEATS),3) \
		--inputs "$(or $(BENCH_INPUTS),$(TARGET)/bench-inputs)" \
		--descheduler "$(DESCHEDULER)" --kubernetes-bin "$(KUBERNETES_BIN)"

# Needs Python. Records every case again, or those that CASES names.
record-consequences: recording-bin
	python3 -m venv "$(PYTHON_TOOLS)"
	"$(PYTHON_TOOLS)/bin/pip" install --quiet PyYAML==6.0.5
	"$(PYTHON_TOOLS)/bin/python" tools/record-consequences tests/conformance/consequences/definitions/*.yaml \
		--kubernetes-bin "$(RECORDING_BIN)" --out tests/conformance/consequences \
		--timelines "$(TARGET)/timelines" $(if $(CASES),--only $(CASES))

# Needs Python.
record-configurations: recording-bin
	tools/record-configurations tests/conformance/configurations/cases.jsonl --kubernetes-bin "$(RECORDING_BIN)"

recording-bin:
	$(if $(KUBERNETES_BIN),,tools/install-control-plane "$(TARGET)/control-plane")

# Needs micromamba, mamba or conda, to install Go into the target folder, or else Go itself.
go-toolchain:
	tools/install-go "$(TARGET)/go"

# Needs micromamba, mamba or conda.
checkers:
	@test -x "$(CHECKERS)/bin/shfmt" || \
		tools/conda-install "$(CHECKERS)" actionlint=1.7 cargo-deny=0.19 go-shfmt=3 shellcheck=0.11

guest-target:
	@test -d "$$(rustc --print target-libdir --target $(GUEST_TARGET))" || rustup target add $(GUEST_TARGET)
