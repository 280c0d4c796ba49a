name: kv-cache
on:
  schedule: [{ cron: "17 7 * * *" }]
  workflow_dispatch:

jobs:
  start:
    runs-on: ubuntu-latest
    permissions: { checks: write, contents: read }
    outputs: { started: "${{ steps.tokendyno.outputs.started }}" }
    steps:
      # Every job has this step, which does the part that the job's key names.
      - &tokendyno
        id: tokendyno
        uses: your-org/tokendyno@main
        with:
          suite: examples/kv-cache/suite.yaml
          history: tokendyno-history
          needs: ${{ toJSON(needs) }}
  measure:
    needs: start
    strategy:
      fail-fast: false
      matrix: { system: [ubuntu-24.04] }
    runs-on: ${{ matrix.system }}
    permissions: { contents: read }
    steps: [{ uses: mamba-org/setup-micromamba@v3 }, *tokendyno]
  report:
    needs: [start, measure]
    if: always() && needs.start.outputs.started
    runs-on: ubuntu-latest
    permissions: { actions: read, checks: write, contents: write }
    steps: [*tokendyno]
