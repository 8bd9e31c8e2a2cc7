FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path crates/server --root /programs && strip /programs/bin/*

FROM debian:bookworm-slim
# Redis's Debian images use this id too, so their volumes stay writable.
RUN groupadd --system --gid 999 slotwise \
    && useradd --system --uid 999 --gid slotwise --home-dir /data slotwise \
    && install -d -o slotwise -g slotwise /data
COPY --from=build /programs/bin/ /usr/local/bin/
USER 999:999
WORKDIR /data
VOLUME /data
EXPOSE 6379
ENTRYPOINT ["slotwise-server"]
