# docker build --build-arg AGENTS="claude codex" --tag guard .
# docker run --rm --env ANTHROPIC_API_KEY --volume "$PWD:/work" guard run --approve workspace "Fix the tests."

# Any image of Debian 12 or later that has Node.js and npm.
ARG BASE_IMAGE=node:24-bookworm-slim
FROM ${BASE_IMAGE}

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git procps python3 python3-venv tini \
    && rm -rf /var/lib/apt/lists/*

RUN --mount=type=bind,target=/tmp/source \
    PIP_NO_CACHE_DIR=1 bash /tmp/source/.ci/install-guard /opt/guard otel \
    && ln -s /opt/guard/bin/guard /usr/local/bin/guard

# Each is NAME, for the version that guard is tested with, or NAME@VERSION.
ARG AGENTS=claude
RUN npm_config_cache=/tmp/npm /opt/guard/bin/python -m guardrun.supervisor.provision /usr/local "${AGENTS}" \
    && rm -rf /tmp/npm

# Match UID to the owner of the workspace that you mount. Node's images give 1000 to a user of their own.
ARG UID=1000
RUN if taken=$(id --user --name "${UID}" 2>/dev/null); then userdel "${taken}"; fi \
    && useradd --uid "${UID}" --create-home guard \
    && install --directory --owner guard /work \
    && git config --system --add safe.directory /work

USER ${UID}
ENV HOME=/home/guard LANG=C.UTF-8
WORKDIR /work

# The kernel drops a signal that PID 1 has no handler for, as guard has none while it starts. tini passes each one on.
ENTRYPOINT ["tini", "-s", "--", "guard"]
CMD ["--help"]
