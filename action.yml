name: tokendyno
description: Benchmarks LLM inference servers, and says whether the numbers can be trusted.

inputs:
  suite:
    description: >-
      A suite or master config. With it, the action does the part of a pipeline that its job's key
      names: start, plan, measure, merge or report.
    default: ""
  needs:
    description: With a suite, the job's needs as JSON, which an action cannot read for itself.
    default: ""
  args:
    description: >-
      With a suite, more flags for run. Without one, all arguments of tokendyno. They are one to a
      line. Empty lines are left out, and no line is read by a shell.
    default: ""
  name:
    description: The name of the check.
    default: ${{ github.workflow }}
  history:
    description: The branch that keeps the default branch's runs. The first run makes it.
    default: ""
  against:
    description: On a pull request, also measure its merge base, as the baseline.
    default: "false"
  publish:
    description: On the default branch, publish the results. After a push, measure only what differs from them.
    default: "false"
  keep-logs:
    description: Keep logs, references and evals' files in artifacts even if they may hold a dataset's text.
    default: "false"

outputs:
  started: { description: "Of the job start", value: "${{ steps.tokendyno.outputs.started }}" }
  planned: { description: "Of the job plan", value: "${{ steps.tokendyno.outputs.planned }}" }
  site: { description: "Of the job report", value: "${{ steps.tokendyno.outputs.site }}" }
  allowed: { description: "Of ci resolve", value: "${{ steps.tokendyno.outputs.allowed }}" }
  pr: { description: "Of ci resolve", value: "${{ steps.tokendyno.outputs.pr }}" }
  sha: { description: "Of ci resolve", value: "${{ steps.tokendyno.outputs.sha }}" }
  base: { description: "Of ci resolve", value: "${{ steps.tokendyno.outputs.base }}" }
  only: { description: "Of ci resolve", value: "${{ steps.tokendyno.outputs.only }}" }
  matrix: { description: "Of ci matrix", value: "${{ steps.tokendyno.outputs.matrix }}" }
  jobs: { description: "Of ci matrix", value: "${{ steps.tokendyno.outputs.jobs }}" }
  run: { description: "Of ci reuse", value: "${{ steps.tokendyno.outputs.run }}" }

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v7
      with:
        node-version: 22
        # The action would otherwise cache by the caller's package.json, and fail without its lock file.
        package-manager-cache: false
    - name: Build tokendyno
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        [ -e dist/cli/main.js ] || { npm ci --include=dev --ignore-scripts && npm run --silent build; }

    - id: prepare
      if: inputs.suite
      shell: bash
      env:
        GITHUB_TOKEN: ${{ github.token }}
        TOKENDYNO_INPUTS: ${{ toJSON(inputs) }}
        TOKENDYNO_JOB: >-
          {"matrix": ${{ toJSON(matrix) }}, "index": "${{ strategy.job-index }}",
          "total": "${{ strategy.job-total }}", "check_run": "${{ job.check_run_id }}"}
      run: exec "$GITHUB_ACTION_PATH/bin/tokendyno" ci prepare --out="$RUNNER_TEMP/tokendyno/results"

    # These three may fail, so that the next step can give the check the cause.
    - id: checkout
      if: steps.prepare.outputs.sha
      continue-on-error: true
      uses: actions/checkout@v7
      with:
        ref: ${{ steps.prepare.outputs.sha }}
        # A merge base, and the order of a history's runs, can be found only in the whole history.
        fetch-depth: 0
        persist-credentials: false
    - id: reuse
      if: steps.prepare.outputs.reuse
      continue-on-error: true
      uses: actions/download-artifact@v8
      with:
        name: tokendyno-merge
        path: ${{ runner.temp }}/tokendyno/reusable
        run-id: ${{ steps.prepare.outputs.reuse }}
        github-token: ${{ github.token }}
    - id: download
      if: inputs.suite && (github.job == 'merge' || github.job == 'report')
      continue-on-error: true
      uses: actions/download-artifact@v8
      with:
        pattern: tokendyno-${{ github.job == 'merge' && 'measure' || '' }}*
        path: ${{ runner.temp }}/tokendyno/jobs

    - id: tokendyno
      shell: bash
      env:
        TOKENDYNO_ARGS: ${{ inputs.args }}
        TOKENDYNO_INPUTS: ${{ inputs.suite && toJSON(inputs) || '' }}
        TOKENDYNO_JOB: >-
          {"matrix": ${{ inputs.suite && toJSON(matrix) || 'null' }}, "index": "${{ strategy.job-index }}",
          "total": "${{ strategy.job-total }}", "check_run": "${{ job.check_run_id }}"}
        TOKENDYNO_CHECKOUT: ${{ steps.checkout.outcome }}
        TOKENDYNO_REUSE: ${{ steps.reuse.outcome }}
        TOKENDYNO_DOWNLOAD: ${{ steps.download.outcome }}
        # Only the jobs that check out no code get the token.
        TOKENDYNO_TOKEN: ${{ inputs.suite && (github.job == 'start' || github.job == 'report') && github.token || '' }}
      run: |
        words=()
        while IFS= read -r word; do
          if [ -n "$word" ]; then words+=("$word"); fi
        done <<< "$TOKENDYNO_ARGS"
        if [ -n "$TOKENDYNO_INPUTS" ]; then words=(ci job "${words[@]}" --out="$RUNNER_TEMP/tokendyno/results"); fi
        if [ -n "$TOKENDYNO_TOKEN" ]; then export GITHUB_TOKEN="$TOKENDYNO_TOKEN"; fi
        exec "$GITHUB_ACTION_PATH/bin/tokendyno" "${words[@]}"

    - if: always() && steps.prepare.outputs.artifact
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: |
          ${{ runner.temp }}/tokendyno/results
          ${{ steps.tokendyno.outputs.logs != 'true' && format('!{0}/tokendyno/results/*/logs', runner.temp) || '' }}
          ${{ steps.tokendyno.outputs.logs != 'true' && format('!{0}/tokendyno/results/*/references', runner.temp) || '' }}
          ${{ steps.tokendyno.outputs.logs != 'true' && format('!{0}/tokendyno/results/*/evals', runner.temp) || '' }}
          ${{ steps.tokendyno.outputs.logs != 'true' && format('!{0}/tokendyno/results/*/launcher', runner.temp) || '' }}
        retention-days: 14
        overwrite: true
        if-no-files-found: ignore
    - if: always() && steps.tokendyno.outputs.site
      uses: actions/upload-pages-artifact@v5
      with:
        name: ${{ steps.tokendyno.outputs.site }}
        path: ${{ runner.temp }}/tokendyno/site
        retention-days: 14
