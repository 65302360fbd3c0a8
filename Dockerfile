FROM python:3.12-slim

WORKDIR /src
COPY pyproject.toml README.md ./
COPY sameframe sameframe
RUN pip install --no-cache-dir . && useradd --system sameframe && install -d -o sameframe /data

USER sameframe
WORKDIR /data
ENV SAMEFRAME_DATA=/data
ENTRYPOINT ["sameframe"]
CMD ["--help"]
