# yaml-language-server: $schema=../../suite.schema.json
# A simulated engine whose parser swallows tokens. Throughput is measured without the parser and with
# the golden acceptance length; the acceptance gate gets the real server.
servers:
  speculating:
    command: tokendyno sim --port "$PORT"
    args: { draft-tokens: 3, acceptance-length: 2.45, tool-call-parser: greedy }
    speculative: { golden: golden.yaml, gate: { max-tokens: 64 } }
workloads:
  chat: { scenario: "D(100,100)" }
load: { concurrency: 10, requests: 100 }
