# A simulated engine whose parser swallows tokens. Throughput is measured without the parser and with
# the golden acceptance length. The eval is the acceptance gate, which gets the server as it is written.
servers:
  sim:
    command: tokendyno sim --port "$PORT"
    args: { draft-tokens: 3, acceptance-length: 2.45, tool-call-parser: greedy }
    speculative: { golden: golden.yaml, gate: { max-tokens: 64 } }
# The launcher sets the model, the lengths and the concurrency.
workloads:
  fixed: { scenario: "D(100,100)" }
load: { concurrency: 8, requests: 10x, warmup: 2x }
