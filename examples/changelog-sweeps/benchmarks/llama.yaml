model: HuggingFaceTB/SmolLM2-135M-Instruct
setup: ../../llama-cpp/setup.sh
servers:
  llama:
    command: ../../llama-cpp/.cache/env/bin/llama-server --host 127.0.0.1 --port "$PORT"
    args:
      model: ../../llama-cpp/.cache/$MODEL/q8_0.gguf
      parallel: 2
      ctx-size: 1024
      threads: 1
# The launcher sets the model, the lengths and the concurrency.
workloads:
  fixed: { scenario: "D(64,16)", api: completions }
load: { concurrency: 1, requests: 4x, warmup: 1x }
evals:
  # A model this small fails GSM8K. For a real one, write: gsm8k: { thresholds: { gsm8k: 0.9 } }
  capitals: { command: node capitals.mjs, thresholds: { capitals: 0.8 } }
