name: parity
on:
  schedule: [{ cron: "17 7 * * *" }]
  workflow_dispatch:
  issue_comment: { types: [created] }

jobs:
  start:
    if: github.event_name != 'issue_comment' || startsWith(github.event.comment.body, '/ci parity')
    runs-on: ubuntu-latest
    permissions: { checks: write, contents: read, pull-requests: write }
    outputs: { started: "${{ steps.tokendyno.outputs.started }}" }
    steps:
      # Every job has this step, which does the part that the job's key names.
      - &tokendyno
        id: tokendyno
        uses: your-org/tokendyno@main
        with:
          suite: examples/nightly-parity/suite.yaml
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
      matrix:
        system: [ubuntu-24.04, macos-15]
        job: ${{ fromJSON(needs.plan.outputs.planned) }}
    runs-on: ${{ matrix.system }}
    permissions: { contents: read }
    steps: [{ uses: mamba-org/setup-micromamba@v3 }, *tokendyno]
  report:
    needs: [start, plan, measure]
    if: always() && needs.start.outputs.started
    runs-on: ubuntu-latest
    permissions: { actions: read, checks: write, pull-requests: write }
    steps: [*tokendyno]
