# yaml-language-server: $schema=../../suite.schema.json
# Not run: this passes `tokendyno check`, and needs NVIDIA GPUs and Docker or Podman.
model: Qwen/Qwen3-8B
servers:
  vllm:
    image: vllm/vllm-openai:v0.11.0
    container:
      args: { gpus: all, ipc: host, volume: "$HOME/.cache/huggingface:/root/.cache/huggingface" }
    command: vllm serve "$MODEL" --host 127.0.0.1 --port "$PORT"
    args:
      tensor-parallel-size: $TP
      kv-cache-dtype: $KV
      max-model-len: 10240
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
