name: serving-paths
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
          suite: examples/serving-paths/suite.yaml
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
    outputs: { site: "${{ steps.tokendyno.outputs.site }}" }
    steps: [*tokendyno]
  pages:
    needs: report
    # GitHub Pages is public, so the site is deployed only once you have set this variable.
    if: always() && needs.report.outputs.site && vars.TOKENDYNO_PAGES == 'true'
    runs-on: ubuntu-latest
    permissions: { id-token: write, pages: write }
    environment: github-pages
    steps:
      - uses: actions/deploy-pages@v5
        with: { artifact_name: "${{ needs.report.outputs.site }}" }
