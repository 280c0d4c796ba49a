# After a merge, measures what differs from the official results and publishes it. If the pull request has a
# "/reuse-sweep-run" comment, its results are taken over wherever their fingerprints still match.
# Started by hand, it measures everything. With "accept" it publishes a regression that you have decided to keep.
# That run still shows its failed gate, and later ones are held against it.
name: publish
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      accept:
        description: Publish the results even if a gate or check does not pass
        type: boolean
        default: false
permissions: { actions: read, contents: read, pull-requests: read }
# Without "queue: max", a new run would cancel the one that waits for the store.
concurrency:
  group: tokendyno-store
  queue: max

jobs:
  publish:
    runs-on: self-hosted
    # The default of 360 holds on your own runner too. The job's token lasts 24 hours at most.
    timeout-minutes: 1380
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - id: reuse
        if: github.event_name == 'push'
        uses: your-org/tokendyno@main
        env:
          GITHUB_TOKEN: ${{ github.token }}
        with:
          args: |
            ci
            reuse
            --sha=${{ github.sha }}
            --workflow=pull-request.yml
      - if: steps.reuse.outputs.run != ''
        uses: actions/download-artifact@v8
        with:
          name: run
          path: ${{ runner.temp }}/reusable
          run-id: ${{ steps.reuse.outputs.run }}
          github-token: ${{ github.token }}
      - uses: your-org/tokendyno@main
        with:
          args: |
            run
            suite.yaml
            ${{ github.event_name == 'push' && '--changed-since=published' || '' }}
            --reuse=${{ runner.temp }}/reusable
            --publish
            ${{ inputs.accept && '--force' || '' }}
            --out=${{ vars.TOKENDYNO_STORE }}
