FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY Cargo.toml Cargo.lock ./
# Not built, but cargo refuses a manifest whose example is missing.
COPY examples/shop/main.rs examples/shop/
COPY src src
COPY static static
COPY templates templates
RUN cargo build --release --locked

FROM debian:bookworm-slim
# The certificates are for Sentry and for stores behind TLS.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 waypost \
    && install -d -o waypost /data
COPY --from=build /build/target/release/waypost /usr/local/bin/waypost
USER 10001
ENV PORT=3000 DATA_DIR=/data
VOLUME /data
EXPOSE 3000
ENTRYPOINT ["waypost"]
