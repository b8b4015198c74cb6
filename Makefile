# Every rule builds the whole workspace in one profile, so that wasmtime is compiled only once.
BUILD := --locked --release --workspace
GUEST_TARGET := wasm32-wasip2
TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
KUBETRIAL := $(TARGET)/release/kubetrial
PYTHON_TOOLS := $(TARGET)/python-tools
# The tests' unoptimised binary goes to a folder of its own, and leaves that one alone.
TEST := CARGO_BUILD_BUILD_DIR="$(TARGET)" CARGO_TARGET_DIR="$(TARGET)/test" \
	cargo test $(BUILD) --config .cargo/test.toml

.PHONY: build demo test test-browser test-live test-install lint lint-python package bench guest-target

build: guest-target
	cargo build $(BUILD) --bin kubetrial

demo: build
	@"$(KUBETRIAL)" demo

test: guest-target
	$(TEST)

# Needs Chromium.
test-browser: guest-target
	$(TEST) --test browser

# Needs micromamba, mamba or conda, to install etcd and Kubernetes into the target folder.
test-live: guest-target
	tools/install-control-plane "$(TARGET)/control-plane"
	PATH="$(TARGET)/control-plane/bin:$$PATH" $(TEST) --test live

# Needs Python and docker-registry.
test-install: guest-target
	cargo test $(BUILD) --test install

lint: guest-target lint-python
	cargo fmt --all --check
	cargo clippy $(BUILD) --all-targets --test '*' -- --deny warnings
	cargo clippy --locked --release --package kubetrial --no-default-features -- --deny warnings
	cargo clippy $(BUILD) --exclude kubetrial --exclude kubetrial-test-support \
		--target $(GUEST_TARGET) -- --deny warnings
	RUSTDOCFLAGS="--deny warnings" cargo doc $(BUILD) --no-deps --lib

# Needs Python, and installs its tools into the target folder.
lint-python:
	python3 -m venv "$(PYTHON_TOOLS)"
	"$(PYTHON_TOOLS)/bin/pip" install --quiet ruff==0.17.8 mypy==2.5.0
	"$(PYTHON_TOOLS)/bin/ruff" format --no-cache --check
	"$(PYTHON_TOOLS)/bin/ruff" check --no-cache
	"$(PYTHON_TOOLS)/bin/mypy" --cache-dir "$(PYTHON_TOOLS)/mypy" bench/*.py

package: guest-target
	tools/package

# bench/README.md explains the variables.
bench: build
	bench/run $(ROWS) --kubetrial "$(KUBETRIAL)" --nodes $(or $(NODES),5000) \
		--inputs "$(or $(BENCH_INPUTS),$(TARGET)/bench-inputs)" \
		--descheduler "$(DESCHEDULER)" --kubernetes-bin "$(KUBERNETES_BIN)"

guest-target:
	@test -d "$$(rustc --print target-libdir --target $(GUEST_TARGET))" || rustup target add $(GUEST_TARGET)
