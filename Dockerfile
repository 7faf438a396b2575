FROM rust:1.95-bookworm AS build
WORKDIR /murre
COPY . .
RUN cargo build --release --locked

# Add what your MCP servers need, such as Node.js, in an image that begins FROM this one.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends bubblewrap ca-certificates curl tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 murre \
    && install -d -m 700 -o murre -g murre /data
COPY --from=build /murre/target/release/murre /usr/local/bin/murre
USER murre
WORKDIR /home/murre
ENV MURRE_DATA=/data
VOLUME /data
EXPOSE 8799
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:8799/readyz"]
# tini reaps the processes that MCP servers leave behind.
ENTRYPOINT ["tini", "--", "murre"]
CMD ["serve", "--listen", "0.0.0.0:8799"]
