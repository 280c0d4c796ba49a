# yaml-language-server: $schema=../../suite.schema.json
# What does llama.cpp gain from batching? One slot against four, on a CPU.
# It needs micromamba, and installs the engine and the model into .cache/ beside this file.
model: HuggingFaceTB/SmolLM2-135M-Instruct
setup: ./setup.sh
watch: [setup.sh]
servers:
  llama:
    command: .cache/env/bin/llama-server --host 127.0.0.1 --port "$PORT"
    args:
      model: .cache/$MODEL/q8_0.gguf
      parallel: $SLOTS
      ctx-size: 2048
      threads: 1
    matrix: { SLOTS: [1, 4] }
    version: cd .cache/env/conda-meta && basename llama.cpp-*.json .json
    labels: { hardware: CPU, precision: q8_0 }
workloads:
  chat: { scenario: "D(64,32)" }
load: { concurrency: [1, 4], requests: 8, warmup: 1 }
repeats: 3
