# The task-store, the scheduler, the gateway, the connector and the CLI. From the top of the checkout:
#   docker build -f deploy/docker/services.Dockerfile -t taskyard:0.1.0 .

ARG BASE=python:3.11-slim-bookworm

FROM $BASE AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/taskyard \
 && /opt/taskyard/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM $BASE
RUN useradd --uid 10001 --user-group --create-home taskyard
COPY --from=build /opt/taskyard /opt/taskyard
ENV PATH=/opt/taskyard/bin:/usr/local/bin:/usr/bin:/bin
ENV HOME=/home/taskyard
USER 10001:10001
ENTRYPOINT ["taskyard"]
