# Two targets: `slim`, and `chromium` for crawls that render pages.

FROM python:3.11-bookworm AS build
RUN python -m venv /opt/venv
WORKDIR /source
COPY requirements.txt setup.py pyproject.toml README.md LICENSE ./
COPY dd_crawler dd_crawler
RUN /opt/venv/bin/pip install --no-cache-dir --constraint requirements.txt ".[all]"

FROM python:3.11-slim-bookworm AS base
COPY --from=build /opt/venv /opt/venv
COPY docker/entrypoint.py /opt/entrypoint.py
# Compose may run it under any user id, and /tmp is a home that all of them can write to.
ENV PATH=/opt/venv/bin:$PATH PYTHONUNBUFFERED=1 HOME=/tmp
RUN useradd --uid 1000 crawler && install -d -o crawler /crawl /crawl/out /keys
WORKDIR /crawl
ENTRYPOINT ["python", "/opt/entrypoint.py"]

FROM base AS chromium
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium-headless-shell fonts-liberation \
    && rm -rf /var/lib/apt/lists/*
# The entrypoint turns Chromium's sandbox off only if the container has no room for it.
ENV DD_BROWSER_SANDBOX=auto
USER crawler

# Last, so that it is what a plain `docker build .` gives.
FROM base AS slim
USER crawler
