# nmt serve on a CPU, without torch. docs/serving.md says how to run it.
FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/nmt \
    && NMT_WITHOUT_TORCH=1 /opt/nmt/bin/pip install --no-cache-dir ".[serve]"

FROM python:3.13-slim
COPY --from=build /opt/nmt /opt/nmt
RUN useradd --create-home --uid 1000 nmt
USER 1000
ENV PATH=/opt/nmt/bin:$PATH
EXPOSE 5000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:5000/health')"]
ENTRYPOINT ["nmt", "serve", "--host", "0.0.0.0"]
CMD ["--model", "/model"]
