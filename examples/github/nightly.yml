# Measures the whole suite every night, or by hand. With "baseline: history", it gates on recent nights.
# The store lies outside the checkout on your own runner, where it lasts.
name: nightly
on:
  schedule:
    - cron: "17 7 * * *"
  workflow_dispatch:
    inputs:
      servers:
        description: Globs, with commas between
        default: "*"
permissions: { contents: read, checks: write }
# Without "queue: max", a new run would cancel the one that waits for the store.
concurrency:
  group: tokendyno-store
  queue: max

jobs:
  measure:
    runs-on: self-hosted
    # The default of 360 holds on your own runner too. The job's token lasts 24 hours at most.
    timeout-minutes: 1380
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: your-org/tokendyno@main
        with:
          args: |
            run
            suite.yaml
            --server=${{ inputs.servers || '*' }}
            --out=${{ vars.TOKENDYNO_STORE }}
      - if: always()
        uses: your-org/tokendyno@main
        env:
          GITHUB_TOKEN: ${{ github.token }}
        with:
          args: |
            ci
            report
            ${{ vars.TOKENDYNO_STORE }}
            --sha=${{ github.sha }}
            --status=${{ job.status }}
