name: Nightly fixes

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency: nightly-fixes

jobs:
  fix:
    name: Fix ${{ matrix.package }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30 # Above max-minutes, so that guard ends the run and reports.
    permissions:
      contents: read
    strategy:
      fail-fast: false
      max-parallel: 2
      matrix:
        package: [api, web, worker]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: agent
        uses: ./.github/guard # A copy of guard's repository. Or name it as OWNER/REPOSITORY@COMMIT.
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          GUARD_WEBHOOK_URL: ${{ secrets.GUARD_WEBHOOK_URL }}
        with:
          prompt: Make the tests of this package pass.
          working-directory: packages/${{ matrix.package }}
          approve: workspace
          verify: make test
          protect: tests/**
          max-minutes: 20
          max-cost: 3
          upload-artifacts: true
      - name: Show the cost
        if: always()
        env:
          REASON: ${{ steps.agent.outputs.end-reason }}
          COST: ${{ steps.agent.outputs.cost-usd }}
        run: echo "$REASON, for ${COST:-unknown} dollars"
