# Build from the repository's root: docker build -f docker/Dockerfile -t beamscribe .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS runtime
RUN apt-get update \
    && apt-get install -y --no-install-recommends python3 ca-certificates libportaudio2 \
    && rm -rf /var/lib/apt/lists/*

FROM runtime AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-venv
COPY . /source
RUN python3 -m venv /opt/beamscribe \
    && /opt/beamscribe/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[wyoming]'

FROM runtime
COPY --from=build /opt/beamscribe /opt/beamscribe
RUN useradd --uid 10001 --home-dir /data --groups audio beamscribe && install -d -o beamscribe /data
USER 10001
# The volume holds the converted model, the compiled kernels and the token.
ENV PATH=/opt/beamscribe/bin:$PATH \
    HOME=/data \
    NUMBA_CACHE_DIR=/data/numba \
    BEAMSCRIBE_CACHE=/data/models \
    BEAMSCRIBE_SERVER__HOST=0.0.0.0 \
    BEAMSCRIBE_SERVER__TOKEN_FILE=/data/token
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s \
    CMD ["python3", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz', timeout=5)"]
ENTRYPOINT ["beamscribe"]
CMD ["serve"]
