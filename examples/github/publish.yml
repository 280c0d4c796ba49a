# After a merge, measures what differs from the official results and publishes it. If the pull request has a
# "/reuse-sweep-run" comment, its results are taken over wherever their fingerprints still match.
name: publish
on:
  push:
    branches: [main]
permissions: { actions: read, contents: read, pull-requests: read }
concurrency: tokendyno-store

jobs:
  publish:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - id: reuse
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
        uses: actions/download-artifact@v4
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
            --changed-since=published
            --reuse=${{ runner.temp }}/reusable
            --publish
            --out=${{ vars.TOKENDYNO_STORE }}
