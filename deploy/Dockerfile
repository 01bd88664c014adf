# From the repository's root:
#   docker build -f deploy/Dockerfile -t inkmill:cpu .
#   docker build -f deploy/Dockerfile -t inkmill:cuda --build-arg DEVICE=cuda .
FROM python:3.11-slim-bookworm

# Tesseract's languages besides English, as in the names of Debian's packages.
ARG LANGUAGES="chi-sim chi-tra kor rus"
COPY scripts/packages/run.txt /tmp/packages.txt
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini fonts-noto-cjk $(cat /tmp/packages.txt) \
        $(for language in $LANGUAGES; do echo "tesseract-ocr-$language"; done) \
    && rm -rf /var/lib/apt/lists/* /tmp/packages.txt \
    && useradd --uid 10001 --user-group --home-dir /tmp --no-create-home inkmill

# torch's wheel brings CUDA with it, and the host brings the driver. GKE mounts that here, and tells no linker.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib:/usr/local/nvidia/lib64
ARG DEVICE=cpu
WORKDIR /usr/src/inkmill
COPY pyproject.toml deploy/requirements.py ./
RUN python requirements.py "$DEVICE" >requirements.txt && pip install --no-cache-dir --requirement requirements.txt

COPY README.md LICENSE ./
COPY pipelines pipelines
COPY worker worker
COPY training training
RUN pip install --no-cache-dir --no-deps .

USER 10001:10001
WORKDIR /tmp
# As process 1, Python would ignore a SIGTERM that came before its handler. tini signals the main process alone, so a
# worker's children finish their shards.
ENTRYPOINT ["tini", "--", "inkmill"]
CMD ["--help"]
