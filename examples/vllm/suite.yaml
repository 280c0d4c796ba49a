# yaml-language-server: $schema=../../suite.schema.json
# As it stands this needs NVIDIA GPUs, and Docker or Podman. vLLM's own parser accepts its flags, but it has not been run.
# With --profile cpu it compiles vLLM for a CPU, which takes ten minutes once, and runs a small model.
model: Qwen/Qwen3-8B
servers:
  vllm:
    image: vllm/vllm-openai:v0.36.0
    container:
      args: { gpus: all, ipc: host, volume: "$HOME/.cache/huggingface:/root/.cache/huggingface" }
    command: vllm serve "$MODEL" --host 127.0.0.1 --port "$PORT"
    args:
      tensor-parallel-size: $TP
      kv-cache-dtype: $KV
      max-model-len: 10240
      enable-prompt-tokens-details: true
    version: vllm --version
    labels: { hardware: H100, precision: bf16 }
    matrix:
      - { TP: 1, KV: [auto, fp8], labels: { gpus: 1 } }
      - { TP: 2, KV: auto, labels: { gpus: 2 }, load: { concurrency: 4..128 } }
workloads:
  1k1k: { scenario: "D(1024,1024)" }
  8k1k: { scenario: "D(8192,1024)" }
load: { concurrency: 4..64, requests: 10x, warmup: 2x, duration: 10m }
repeats: 3
order: grouped
canary: true
profiles:
  quick:
    repeats: 1
    load: { requests: 2x, warmup: 1x }
    workloads: { 8k1k: null }
  cpu:
    model: ../engines/.cache/model/SmolLM2-135M-Instruct
    setup: ../engines/install.sh vllm model
    env: { PATH: "../engines/bin:$PATH" }
    servers:
      vllm:
        image: null
        container: null
        args:
          { dtype: float32, enforce-eager: true, max-model-len: 2048, kv-cache-memory-bytes: 1G }
        labels: { hardware: CPU, precision: fp32 }
        matrix: [{ TP: 1, KV: auto }]
    workloads: { 1k1k: null, 8k1k: null, chat: { scenario: "D(64,16)" } }
    load: { concurrency: [1, 4], requests: 4x, warmup: 1x }
    repeats: 1
