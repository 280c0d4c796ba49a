name: performance
on:
  pull_request:
  issue_comment: { types: [created] }
  push: { branches: [main] }
  workflow_dispatch:
    inputs:
      accept: { description: Publish even if a gate or check does not pass, type: boolean }
# Merges are published in their order, and none that waits is cancelled.
concurrency:
  group: performance-${{ contains('push workflow_dispatch', github.event_name) && github.ref || github.run_id }}
  queue: max

jobs:
  start:
    if: github.event_name != 'issue_comment' || startsWith(github.event.comment.body, '/ci ')
    runs-on: ubuntu-latest
    permissions: { actions: read, checks: write, contents: read, pull-requests: write }
    outputs: { started: "${{ steps.tokendyno.outputs.started }}" }
    steps:
      # Every job has this step, which does the part that the job's key names.
      - &tokendyno
        id: tokendyno
        uses: your-org/tokendyno@main
        with:
          suite: suite.yaml
          history: tokendyno-history
          publish: true
          against: true
          args: ${{ inputs.accept && '--force' || '' }}
          needs: ${{ toJSON(needs) }}
  plan:
    needs: start
    if: needs.start.outputs.started
    runs-on: ubuntu-latest
    permissions: { contents: read }
    outputs: { planned: "${{ steps.tokendyno.outputs.planned }}" }
    steps: [*tokendyno]
  measure:
    needs: [start, plan]
    if: needs.plan.outputs.planned
    strategy:
      fail-fast: false
      matrix: { job: "${{ fromJSON(needs.plan.outputs.planned) }}" }
    runs-on: ${{ matrix.job.runner || 'self-hosted' }}
    # The default of 360 holds on your own runner too. A job's token lasts 24 hours at most.
    timeout-minutes: 1380
    permissions: { actions: read, contents: read }
    steps: [*tokendyno]
  merge:
    needs: [start, plan, measure]
    if: "!cancelled() && needs.plan.result == 'success'"
    runs-on: ubuntu-latest
    permissions: { contents: read }
    steps: [*tokendyno]
  report:
    needs: [start, plan, measure, merge]
    if: always() && needs.start.outputs.started
    runs-on: ubuntu-latest
    permissions: { actions: read, checks: write, contents: write, pull-requests: write }
    steps: [*tokendyno]
