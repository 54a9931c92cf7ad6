# The repository must let Actions create pull requests. One that github.token opens starts no other workflow.
name: Fix the tests

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency: fix-the-tests

jobs:
  fix:
    name: Fix the tests and open a pull request
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write # To push the branch.
      pull-requests: write # To open the pull request.
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false # The agent can read the repository's config.
      - id: agent
        uses: ./.github/guard # A copy of guard's repository. Or name it as OWNER/REPOSITORY@COMMIT.
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          prompt: Make the tests pass.
          branch: auto
          approve: workspace
          verify: make test
          if-failing: true
          max-minutes: 20
          max-cost: 3
      - name: Open the pull request, as a draft if the run did not finish
        if: ${{ !cancelled() && steps.agent.outputs.branch != '' }}
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: ${{ steps.agent.outputs.branch }}
          BODY: ${{ steps.agent.outputs.summary-path }}
          DRAFT: ${{ steps.agent.outputs.conclusion != 'success' }}
        run: |
          git -c credential.helper='!gh auth git-credential' push origin "$BRANCH"
          gh pr create --head "$BRANCH" --title "$(git log -1 --format=%s "$BRANCH")" --body-file "$BODY" --draft="$DRAFT"
