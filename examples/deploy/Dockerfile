# From the top of the repository:
#   docker build -f examples/deploy/Dockerfile -t kubetrial .
FROM rust:1.95-bookworm AS build
RUN rustup target add wasm32-wasip2
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin kubetrial

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/kubetrial /usr/local/bin/kubetrial
ENV KUBETRIAL_CACHE_DIR=/tmp/kubetrial
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/kubetrial"]
