name: tokendyno
description: Benchmarks LLM inference servers, and says whether the numbers can be trusted.

inputs:
  args:
    description: >-
      The arguments of tokendyno, one to a line. Empty lines are left out, and no line is read by a
      shell.
    required: true

outputs:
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
    - id: tokendyno
      shell: bash
      env:
        TOKENDYNO_ARGS: ${{ inputs.args }}
      run: |
        words=()
        while IFS= read -r word; do
          if [ -n "$word" ]; then words+=("$word"); fi
        done <<< "$TOKENDYNO_ARGS"
        exec "$GITHUB_ACTION_PATH/bin/tokendyno" "${words[@]}"
