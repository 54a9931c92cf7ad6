# The agent CLIs change weekly. This shows a break before users meet it, without holding up any pull request.
name: Latest agents

on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: ${{ github.workflow }}
  cancel-in-progress: true

jobs:
  programs:
    name: List the programs
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: list # PyPI's only agent, kimi-cli, is archived.
        env:
          PYTHONPATH: .typing
        run: |
          python3 - >> "$GITHUB_OUTPUT" <<'END'
          import json
          from guardrun.drivers.registry import PROGRAMS
          print("names=" + json.dumps([name for name, each in PROGRAMS.items() if each.registry == "npm"]))
          END

  contract:
    needs: programs
    name: Contract suite on the latest ${{ matrix.program }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
    strategy:
      fail-fast: false
      matrix:
        program: ${{ fromJSON(needs.programs.outputs.names) }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.13"
      - uses: actions/setup-node@6044e13b5dc448c55e2357c09f80417699197238 # v6.2.0
        with:
          node-version: 24
          package-manager-cache: false
      - name: Let Codex's sandbox create user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test AGENT_RELEASE=latest ARGS="tests/contract -k $PROGRAM"
        env:
          PROGRAM: ${{ matrix.program }}
