# The image of a release. ci/release builds it from the release's archive.
ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}

# The certificates are for downloading another version of Kubernetes than the one in the cache.
RUN apt-get update -qq \
    && apt-get install -qq --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists \
    && mkdir --mode 777 /work /var/cache/plimsoll
COPY cache /var/cache/plimsoll
COPY LICENSE /usr/share/doc/plimsoll/
COPY plimsoll /usr/bin/

ENV PLIMSOLL_CACHE_DIR=/var/cache/plimsoll
USER 65534
WORKDIR /work
ENTRYPOINT ["plimsoll"]
CMD ["run"]
