# yaml-language-server: $schema=../../suite.schema.json
# Two simulated engines: one batches 4 requests, and the other 16 at a higher cost for each step.
servers:
  small-batch:
    command: tokendyno sim --port "$PORT"
    args: { max-batch: 4, decode: 4ms }
  large-batch:
    command: tokendyno sim --port "$PORT"
    args: { max-batch: 16, decode: 5ms }
workloads:
  chat: { scenario: "D(200,24)" }
load: { concurrency: [4, 16], requests: 52, warmup: 2 }
repeats: 2
