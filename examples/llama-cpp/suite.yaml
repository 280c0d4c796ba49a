# yaml-language-server: $schema=../../suite.schema.json
# Do 8-bit weights make llama.cpp faster on a CPU, and is the model still right?
# It needs micromamba, and installs the engine and the model into .cache/ beside this file.
model: HuggingFaceTB/SmolLM2-135M-Instruct
setup: ./setup.sh
watch: [setup.sh]
servers:
  float32: &llama
    command: .cache/env/bin/llama-server --model ".cache/$MODEL/$WEIGHTS.gguf" --host 127.0.0.1 --port "$PORT"
    args: { parallel: 4, ctx-size: 2048, threads: 1, metrics: true }
    version: cd .cache/env/conda-meta && basename llama.cpp-*.json .json
    env: { WEIGHTS: f32 }
    labels: { hardware: CPU, precision: f32 }
  8-bit:
    <<: *llama
    env: { WEIGHTS: q8_0 }
    labels: { hardware: CPU, precision: q8_0 }
workloads:
  chat:
    scenario: D(32,24) # Tokens in and out.
    # This build does not act on ignore_eos, so the model's three end tokens are banned instead.
    body: { logit_bias: [[0, false], [2, false], [4, false]] }
load: { concurrency: 1, requests: 4 }

baseline: float32
gates:
  min-improvement: { output_tokens_per_s: 10% }
  all-completed: true
# Rounded weights swap some tokens, so they are held to a distance from the full ones.
parity:
  record: { server: float32, max-tokens: 6, top-k: 20 }
  max-kl: 0.02
