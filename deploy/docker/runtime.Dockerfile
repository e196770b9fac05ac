# A runtime with the coding tools, at the versions that the tests run. From the top of the checkout:
#   docker build -f deploy/docker/runtime.Dockerfile -t taskyard-runtime:0.1.0 .
# Build on it to add the compilers and libraries that your repositories need.

ARG BASE=node:24.16.0-bookworm-slim

FROM $BASE AS system
RUN apt-get update \
 && apt-get install --yes --no-install-recommends \
      ca-certificates curl gh git git-lfs make openssh-client procps python3 python3-venv ripgrep tini \
 && rm -rf /var/lib/apt/lists/*

FROM system AS tools
COPY tests/tools/install /install
RUN /install --only-tools /opt/tools

FROM system AS build
WORKDIR /source
COPY . .
RUN python3 -m venv /opt/taskyard \
 && /opt/taskyard/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM system
RUN useradd --uid 10001 --user-group --create-home taskyard \
 && install -d -o taskyard -g taskyard /var/lib/taskyard \
 && ln -s /opt/taskyard/bin/taskyard /usr/local/bin/
COPY --from=tools /opt/tools /opt/tools
COPY --from=build /opt/taskyard /opt/taskyard
ENV PATH=/opt/tools/bin:/usr/local/bin:/usr/bin:/bin
ENV HOME=/home/taskyard
ENV LANG=C.UTF-8
USER 10001:10001
# tini reaps what tools leave behind, and passes SIGTERM on.
ENTRYPOINT ["tini", "--", "taskyard"]
