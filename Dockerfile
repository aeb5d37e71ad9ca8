# nmt serve on a CPU, without torch. docs/serving.md says how to run it.
FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/nmt \
    && NMT_WITHOUT_TORCH=1 /opt/nmt/bin/pip install --no-cache-dir ".[serve]"

FROM python:3.13-slim
COPY --from=build /opt/nmt /opt/nmt
# A new volume at /store takes this folder's owner and mode.
RUN useradd --create-home --uid 1000 nmt && install -d -o 1000 -m 700 /store
USER 1000
ENV PATH=/opt/nmt/bin:$PATH
EXPOSE 5000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
ENTRYPOINT ["nmt", "serve", "--host", "0.0.0.0"]
CMD ["--model", "/model"]
