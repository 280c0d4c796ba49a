# yaml-language-server: $schema=../../suite.schema.json
# Not run: this passes `tokendyno check`, and needs an NVIDIA GPU with SGLang installed.
model: Qwen/Qwen3-8B
servers:
  sglang:
    command: python3 -m sglang.launch_server --model-path "$MODEL" --host 127.0.0.1 --port "$PORT"
    args:
      chunked-prefill-size: $CHUNK
      enable-cache-report: true
    matrix: { CHUNK: [2048, 8192] }
    # It lists its model before it can generate.
    ready: { http: /health }
    version: python3 -c 'import sglang; print(sglang.__version__)'
    labels: { hardware: H100, gpus: 1, precision: bf16 }
workloads:
  chat: { scenario: "N(480,240)/(300,150)" }
load: { rate: [4, 8, 16], duration: 2m, warmup: 16 }
slo: { ttft: 500ms, tpot: 30ms }
repeats: 3
