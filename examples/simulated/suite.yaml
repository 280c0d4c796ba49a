# yaml-language-server: $schema=../../suite.schema.json
# Is the new build faster, and still right? Both builds are simulated, so this needs only Node.
servers:
  old-build:
    command: tokendyno sim --port "$PORT" --max-batch 4 --decode 20ms
  # Add --weights 1 to see the parity check fail, or give it a --max-batch of 4 to see the gate fail.
  new-build:
    command: tokendyno sim --port "$PORT" --max-batch 16 --decode 20ms
workloads:
  chat: { scenario: "D(200,12)" } # Tokens in and out.
load: { concurrency: 12, requests: 36 }

baseline: old-build
gates:
  min-improvement: { output_tokens_per_s: 25% }
  all-completed: true
# The new build must choose the same tokens as the old one.
parity:
  record: { server: old-build, max-tokens: 3 }
  batch-sizes: [2]
