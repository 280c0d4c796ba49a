# yaml-language-server: $schema=../../suite.schema.json
# As it stands this needs an NVIDIA GPU with SGLang installed. SGLang's own parser accepts its flags, but it has not been run.
# With --profile cpu it installs SGLang for a CPU, and runs a small model.
model: Qwen/Qwen3-8B
servers:
  sglang:
    command: sglang serve --model-path "$MODEL" --host 127.0.0.1 --port "$PORT"
    args:
      chunked-prefill-size: $CHUNK
      # Without these, SGLang has no metrics and does not say which tokens came from its cache.
      enable-metrics: true
      enable-cache-report: true
    matrix: { CHUNK: [2048, 8192] }
    # It lists its model before it can generate.
    ready: { http: /health }
    version: sglang version
    labels: { hardware: H100, gpus: 1, precision: bf16 }
workloads:
  chat: { scenario: "N(480,240)/(300,150)" }
load: { rate: [4, 8, 16], duration: 2m, warmup: 16 }
slo: { ttft: 500ms, tpot: 30ms }
repeats: 3
profiles:
  cpu:
    model: ../engines/.cache/model/SmolLM2-135M-Instruct
    setup: ../engines/install.sh sglang model
    env: { PATH: "../engines/bin:$PATH" }
    servers:
      sglang:
        args:
          device: cpu
          attention-backend: torch_native
          dtype: float32
          max-total-tokens: 16384
          context-length: 2048
          sleep-on-idle: true
          # The gauges are refreshed this often, and by default only every 40 steps.
          decode-log-interval: 1
        matrix: { CHUNK: [2048] }
        labels: { hardware: CPU, gpus: null, precision: fp32 }
    workloads:
      chat: { scenario: "D(64,16)" }
    load: { rate: [0.25, 0.5], duration: 30s, warmup: 2 }
    slo: { ttft: 3s, tpot: 500ms }
    repeats: 1
