name: Backlog

on:
  workflow_dispatch:

permissions: {}

concurrency: backlog

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    permissions:
      contents: write
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Install guard and the agent
        run: | # .github/guard is a copy of guard's repository.
          bash .github/guard/.ci/install-guard "$RUNNER_TEMP/guard"
          echo "$RUNNER_TEMP/guard/bin" >> "$GITHUB_PATH"
          npm install --global --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code
      - id: batch
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # With exec, it is guard that gets the signal when the job is cancelled.
        run: exec guard batch tasks.toml --shard "$SHARD" --jobs 2 --max-total-cost 60 --out "$RUNNER_TEMP/batch"
      - name: Push the branches of the tasks that finished
        if: always() && steps.batch.outputs.branches
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCHES: ${{ steps.batch.outputs.branches }}
        run: |
          gh auth setup-git
          jq --raw-output '.[]' <<< "$BRANCHES" | xargs --no-run-if-empty git push origin
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/batch

  merge:
    needs: shard
    if: always()
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: Install guard
        run: |
          bash .github/guard/.ci/install-guard "$RUNNER_TEMP/guard"
          echo "$RUNNER_TEMP/guard/bin" >> "$GITHUB_PATH"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          path: ${{ runner.temp }}/shards
      - id: merge
        env:
          GUARD_WEBHOOK_URL: ${{ secrets.GUARD_WEBHOOK_URL }} # Only here, so that there is one notification.
        run: guard batch-merge "$RUNNER_TEMP"/shards/* --out "$RUNNER_TEMP/merged"
      - if: always()
        uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: backlog
          path: ${{ runner.temp }}/merged
