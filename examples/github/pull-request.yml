# Measures the cells that a pull request affects, or on "/ci bench" and "/ci parity", all of that part.
# Each job measures the pull request and its merge base in turn, so no stored result is needed.
# Put your copy of tokendyno in place of your-org/tokendyno, and your own runner for self-hosted.
# Only "resolve" and "report" have a token that can write, and they check out no code.
# Artifacts leave out the folders of a run that can hold a dataset's text.
name: pull-request
on:
  pull_request:
  issue_comment:
    types: [created]
permissions: {}

jobs:
  resolve:
    # A fork's code reaches the GPU machine only when someone with write access asks for it.
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository ||
      (github.event.issue.pull_request && startsWith(github.event.comment.body, '/ci '))
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: { contents: read, pull-requests: write }
    outputs:
      allowed: ${{ steps.event.outputs.allowed }}
      pr: ${{ steps.event.outputs.pr }}
      sha: ${{ steps.event.outputs.sha }}
      base: ${{ steps.event.outputs.base }}
      only: ${{ steps.event.outputs.only }}
    steps:
      - id: event
        uses: your-org/tokendyno@main
        env:
          GITHUB_TOKEN: ${{ github.token }}
        with:
          args: |
            ci
            resolve

  plan:
    needs: resolve
    if: needs.resolve.outputs.allowed == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: { contents: read }
    outputs:
      matrix: ${{ steps.matrix.outputs.matrix }}
      jobs: ${{ steps.matrix.outputs.jobs }}
      scope: ${{ steps.scope.outputs.flag }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ needs.resolve.outputs.sha }}
          # The merge base can be found only in the whole history.
          fetch-depth: 0
          persist-credentials: false
      - id: scope
        env:
          ONLY: ${{ needs.resolve.outputs.only }}
          BASE: ${{ needs.resolve.outputs.base }}
        run: |
          if [ -n "$ONLY" ]; then flag="--only=$ONLY"; else flag="--changed-since=$BASE..."; fi
          echo "flag=$flag" >> "$GITHUB_OUTPUT"
      - if: needs.resolve.outputs.only == ''
        uses: your-org/tokendyno@main
        with:
          args: |
            check
            suite.yaml
            --pr=${{ needs.resolve.outputs.pr }}
            ${{ steps.scope.outputs.flag }}
      - id: matrix
        uses: your-org/tokendyno@main
        with:
          args: |
            ci
            matrix
            suite.yaml
            --against=${{ needs.resolve.outputs.base }}...
            ${{ steps.scope.outputs.flag }}

  measure:
    needs: [resolve, plan]
    if: needs.plan.outputs.jobs != '0'
    runs-on: self-hosted
    # The default of 360 holds on your own runner too. The job's token lasts 24 hours at most.
    timeout-minutes: 1380
    permissions: { contents: read }
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ needs.resolve.outputs.sha }}
          fetch-depth: 0
          persist-credentials: false
      - uses: your-org/tokendyno@main
        with:
          args: |
            run
            suite.yaml
            --server=${{ matrix.servers }}
            --against=${{ needs.resolve.outputs.base }}...
            ${{ needs.plan.outputs.scope }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: job-${{ matrix.id }}
          path: |
            results
            !results/*/logs
            !results/*/references
            !results/*/evals

  merge:
    needs: [resolve, plan, measure]
    if: always() && needs.plan.result == 'success'
    # It judges the gates from the jobs' results, and builds and starts nothing.
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: { contents: read }
    steps:
      - uses: actions/checkout@v7
        with:
          ref: ${{ needs.resolve.outputs.sha }}
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: job-*
          path: ${{ runner.temp }}/jobs
      - uses: your-org/tokendyno@main
        with:
          args: |
            ci
            merge
            suite.yaml
            --from=${{ runner.temp }}/jobs
            --against=${{ needs.resolve.outputs.base }}...
            ${{ needs.plan.outputs.scope }}
      - if: always()
        uses: actions/upload-artifact@v7
        with:
          name: run
          path: |
            results
            !results/*/logs
            !results/*/references
            !results/*/evals

  report:
    needs: [resolve, measure, merge]
    if: always() && needs.resolve.outputs.allowed == 'true'
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions: { checks: write, pull-requests: write }
    steps:
      - uses: actions/download-artifact@v8
        continue-on-error: true
        with:
          name: run
          path: results
      - uses: your-org/tokendyno@main
        env:
          GITHUB_TOKEN: ${{ github.token }}
        with:
          args: |
            ci
            report
            results
            --name=tokendyno ${{ needs.resolve.outputs.only || 'changes' }}
            --sha=${{ needs.resolve.outputs.sha }}
            --pr=${{ needs.resolve.outputs.pr }}
            --status=${{ needs.measure.result == 'cancelled' && 'cancelled' || needs.merge.result }}
