# yaml-language-server: $schema=../../suite.schema.json
# llama.cpp against fresh references from transformers and mlx-lm, all with the same weights.
# Some of these servers are wrong on purpose, so the run exits 1. It needs micromamba and Python.
model: HuggingFaceTB/SmolLM2-135M-Instruct
setup: ../llama-cpp/setup.sh && ../serving-paths/mlx/setup.sh
env: { CACHE: ../llama-cpp/.cache }

x-llama: &llama
  command: $CACHE/env/bin/llama-server --host 127.0.0.1 --port "$PORT" --model "$CACHE/$MODEL/$WEIGHTS.gguf"
  args: { parallel: 8, ctx-size: 2048 }
  version: cd $CACHE/env/conda-meta && basename llama.cpp-*.json .json

servers:
  llama:
    <<: *llama
    matrix: { WEIGHTS: [f32, q8_0, q4_k_m, q2_k] }
  wrong-rope:
    <<: *llama
    env: { WEIGHTS: f32 }
    # The model's own base is 100,000.
    args: { parallel: 8, ctx-size: 2048, rope-freq-base: 10000 }

parity:
  - record: { library: transformers, python: $CACHE/env/bin/python }
  - record: { library: mlx-lm, python: ../serving-paths/mlx/.cache/venv/bin/python }
    batch-sizes: 2
    concurrency: 1
