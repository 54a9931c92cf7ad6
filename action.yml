name: guard
description: Run a coding agent unattended. guard stops its loops, holds its caps and checks its work.
branding:
  icon: shield
  color: blue

inputs:
  prompt:
    description: The task. Give this or prompt-file.
  prompt-file:
    description: A file that holds the task.
  harness:
    description: "The agent: claude, codex, copilot, gemini, kimi, opencode or qwen. The default is claude."
  model:
    description: The model, by the agent's name for it.
  working-directory:
    description: The agent's workspace. The default is the job's.
  agent-args:
    description: Further arguments for the agent, quoted as for a shell.
  agent-version:
    description: The version of the agent to install. The default is the one that guard is tested with.
  agent-path:
    description: An agent that is installed already. None is installed then.
  approve:
    description: "What may run besides reading: none (the default), edits, workspace (everything, confined) or all."
  allow:
    description: Globs of shell commands, and names of tools, that may run, one a line.
  yolo:
    description: true means approve all, which is not confined.
    default: "false"
  confine:
    description: true has the kernel confine the agent, whatever is approved.
    default: "false"
  writable:
    description: More paths that a confined agent may write, one a line.
  hide:
    description: More paths that a confined agent cannot read, one a line.
  pass-env:
    description: Variables that a confined agent gets although they look like secrets, one a line.
  branch:
    description: Work in a checkout of its own, and leave the result on this new branch. auto names one.
  setup:
    description: A shell command that prepares that checkout.
  fallback:
    description: Agents, as HARNESS or HARNESS:MODEL, that take the task over in turn when one fails. One a line.
  wait-for-quota:
    description: Minutes that the run may wait for a spent quota to return.
  label:
    description: Text to find the run by.
  config:
    description: A settings file.
  max-steps:
    description: Model requests. The default is 200, and 0 lifts a cap.
  max-minutes:
    description: Wall time. The default is 30.
  max-tokens:
    description: Input, output and cache tokens together.
  max-cost:
    description: US dollars.
  verify:
    description: A shell command that guard runs itself when the agent is done.
  protect:
    description: Globs of paths that must not change, one a line.
  baseline:
    description: true runs verify before the agent too, and tells the agent the result.
    default: "false"
  if-failing:
    description: true does the same, and finishes at once if it passes.
    default: "false"
  protect-tests:
    description: true means that verify must also pass with the original tests and their configuration.
    default: "false"
  no-briefing:
    description: true leaves out the few lines that tell the agent what it will be held to.
    default: "false"
  output-schema:
    description: A file with the JSON Schema that the agent's answer must fit.
  auto-resume:
    description: Times to resume after a loop or a stall.
  profile:
    description: "Detector thresholds: balanced (the default), strict or chill."
  mode:
    description: "Where the agent may write: free (the default), implement, test, docs, explore, review or a mode of your own."
  fix-sandbox:
    description: true lets the action lift AppArmor's limit on user namespaces, with sudo, if Codex's sandbox cannot start.
    default: "false"
  upload-artifacts:
    description: "true uploads the run's folder: its report, event log, patch and checkpoint."
    default: "false"

outputs:
  conclusion:
    description: success or failure.
    value: ${{ steps.guard.outputs.conclusion }}
  end-reason:
    description: Why the run ended, such as finished, loop or max_cost.
    value: ${{ steps.guard.outputs.end-reason }}
  exit-code:
    description: guard's exit code.
    value: ${{ steps.guard.outputs.exit-code }}
  blocks:
    description: Calls that guard blocked.
    value: ${{ steps.guard.outputs.blocks }}
  steps:
    description: Model requests.
    value: ${{ steps.guard.outputs.steps }}
  input-tokens:
    description: Input tokens, without cache tokens. Empty if unknown, like every count of tokens.
    value: ${{ steps.guard.outputs.input-tokens }}
  output-tokens:
    description: Output tokens.
    value: ${{ steps.guard.outputs.output-tokens }}
  cache-read-tokens:
    description: Tokens read from the cache.
    value: ${{ steps.guard.outputs.cache-read-tokens }}
  cache-write-tokens:
    description: Tokens written to the cache.
    value: ${{ steps.guard.outputs.cache-write-tokens }}
  total-tokens:
    description: The four counts together.
    value: ${{ steps.guard.outputs.total-tokens }}
  cost-usd:
    description: The cost in US dollars. Empty if unknown.
    value: ${{ steps.guard.outputs.cost-usd }}
  final-message:
    description: The agent's last answer, up to 100,000 bytes. It is untrusted text.
    value: ${{ steps.guard.outputs.final-message }}
  structured-output:
    description: The answer as JSON on one line, if it fits output-schema. Otherwise empty. It is untrusted text.
    value: ${{ steps.guard.outputs.structured-output }}
  session-id:
    description: The agent's own session id.
    value: ${{ steps.guard.outputs.session-id }}
  branch:
    description: The local branch that holds the work. Empty without the input branch, or if nothing changed.
    value: ${{ steps.guard.outputs.branch }}
  summary-path:
    description: The path of summary.md, a body for that branch's pull request. Empty without the input branch.
    value: ${{ steps.guard.outputs.summary-path }}
  report-path:
    description: The path of report.json. Empty if no run started.
    value: ${{ steps.guard.outputs.report-path }}
  log-path:
    description: The path of events.jsonl. Empty if no run started.
    value: ${{ steps.guard.outputs.log-path }}

runs:
  using: composite
  steps:
    - id: guard
      name: Run the agent under guard
      shell: bash
      env:
        INPUT_PROMPT: ${{ inputs.prompt }}
        INPUT_PROMPT_FILE: ${{ inputs.prompt-file }}
        INPUT_HARNESS: ${{ inputs.harness }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        INPUT_AGENT_ARGS: ${{ inputs.agent-args }}
        INPUT_AGENT_VERSION: ${{ inputs.agent-version }}
        INPUT_AGENT_PATH: ${{ inputs.agent-path }}
        INPUT_APPROVE: ${{ inputs.approve }}
        INPUT_ALLOW: ${{ inputs.allow }}
        INPUT_YOLO: ${{ inputs.yolo }}
        INPUT_CONFINE: ${{ inputs.confine }}
        INPUT_WRITABLE: ${{ inputs.writable }}
        INPUT_HIDE: ${{ inputs.hide }}
        INPUT_PASS_ENV: ${{ inputs.pass-env }}
        INPUT_BRANCH: ${{ inputs.branch }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_FALLBACK: ${{ inputs.fallback }}
        INPUT_WAIT_FOR_QUOTA: ${{ inputs.wait-for-quota }}
        INPUT_LABEL: ${{ inputs.label }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_MAX_STEPS: ${{ inputs.max-steps }}
        INPUT_MAX_MINUTES: ${{ inputs.max-minutes }}
        INPUT_MAX_TOKENS: ${{ inputs.max-tokens }}
        INPUT_MAX_COST: ${{ inputs.max-cost }}
        INPUT_VERIFY: ${{ inputs.verify }}
        INPUT_PROTECT: ${{ inputs.protect }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_IF_FAILING: ${{ inputs.if-failing }}
        INPUT_PROTECT_TESTS: ${{ inputs.protect-tests }}
        INPUT_NO_BRIEFING: ${{ inputs.no-briefing }}
        INPUT_OUTPUT_SCHEMA: ${{ inputs.output-schema }}
        INPUT_AUTO_RESUME: ${{ inputs.auto-resume }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_FIX_SANDBOX: ${{ inputs.fix-sandbox }}
        INPUT_UPLOAD_ARTIFACTS: ${{ inputs.upload-artifacts }}
      run: |
        # These stand if guard cannot be installed, or is killed. Any ending of its own replaces them.
        printf '%s\n' conclusion=failure end-reason=guard_error exit-code=70 blocks=0 steps=0 >>"$GITHUB_OUTPUT"
        extra=${OTEL_EXPORTER_OTLP_ENDPOINT:-}${OTEL_EXPORTER_OTLP_TRACES_ENDPOINT:-}${OTEL_TRACES_EXPORTER:-}
        folder="$RUNNER_TEMP/guard-action${extra:+-otel}"
        bash "$GITHUB_ACTION_PATH/.ci/install-guard" "$folder" "${extra:+otel}" || exit 70
        # Without exec, a cancelled job's signals would stop at this shell.
        exec "$folder/bin/python" -I -m guardrun.supervisor.cli.action

    # A runner fetches every action that is named here, even in a skipped step. One in the workspace is read only when
    # its step runs, so the upload is put there for a moment, and a runner that cannot fetch it can still run guard.
    - id: artifact
      name: Prepare the upload
      if: always() && inputs.upload-artifacts == 'true' && steps.guard.outputs.report-path != ''
      shell: bash
      env:
        REPORT: ${{ steps.guard.outputs.report-path }}
      run: |
        rm -rf "$GITHUB_WORKSPACE/.guard-upload"
        cp -R "$GITHUB_ACTION_PATH/.ci/upload" "$GITHUB_WORKSPACE/.guard-upload"
        folder=$(dirname "$REPORT")
        printf '%s\n' "path=$folder" "name=$(basename "$(dirname "$folder")")" >>"$GITHUB_OUTPUT"

    - name: Upload the run's folder
      if: always() && steps.artifact.outputs.path != ''
      uses: ./.guard-upload # zizmor: ignore[self-repository]
      with:
        name: ${{ steps.artifact.outputs.name }}
        path: ${{ steps.artifact.outputs.path }}

    - name: Tidy up after the upload
      if: always() && steps.artifact.outputs.path != ''
      shell: bash
      run: rm -rf "$GITHUB_WORKSPACE/.guard-upload"
