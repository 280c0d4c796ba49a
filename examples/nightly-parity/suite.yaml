# Each model in llama.cpp against the same in transformers: singly, batched and at once.
# It needs micromamba, and ../llama-cpp/setup.sh, which installs into the .cache/ beside it.
env: { CACHE: ../llama-cpp/.cache, WEIGHTS: f32 }
setup: ../llama-cpp/setup.sh
servers:
  llama:
    matrix:
      MODEL: [HuggingFaceTB/SmolLM2-135M-Instruct, HuggingFaceTB/SmolLM2-135M]
    setup: ../llama-cpp/setup.sh # This time it has the row's MODEL, and converts that.
    command: $CACHE/env/bin/llama-server --host 127.0.0.1 --port "$PORT"
    args: { model: $CACHE/$MODEL/$WEIGHTS.gguf, parallel: 8, ctx-size: 2048, device: none }
    version: cd $CACHE/env/conda-meta && basename llama.cpp-*.json .json
parity:
  record: { library: transformers, python: $CACHE/env/bin/python }
profiles:
  quantised: # Quantised weights are another model, so this exits 1.
    servers:
      llama:
        matrix: { MODEL: HuggingFaceTB/SmolLM2-135M-Instruct, WEIGHTS: [q8_0, q4_k_m, q2_k] }
