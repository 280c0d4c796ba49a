# yaml-language-server: $schema=../../suite.schema.json
# llama.cpp on its own, against the SMG router in front of the same llama.cpp, and each against its earlier nights.
# It runs on a CPU, and needs micromamba. To copy it, take this folder and ../llama-cpp/setup.sh.
model: HuggingFaceTB/SmolLM2-135M-Instruct
setup: ./setup.sh
env:
  PATH: $PWD/.cache/env/bin:$PATH
  WEIGHTS: ../llama-cpp/.cache/$MODEL/q8_0.gguf

servers:
  direct:
    command: llama-server -m "$WEIGHTS" -a "$MODEL" -c 2048 -np 4 -t 1 --metrics --host 127.0.0.1 --port "$PORT"
  routed:
    processes:
      worker:
        command: llama-server -m "$WEIGHTS" -a "$MODEL" -c 2048 -np 4 -t 1 --metrics --host 127.0.0.1 --port "$PORT_WORKER"
        ready: { http: "http://127.0.0.1:$PORT_WORKER/health" }
      router:
        command: smg launch --host 127.0.0.1 --port "$PORT" --prometheus-host 127.0.0.1 --prometheus-port "$PORT_METRICS"
        args: { worker-urls: "http://127.0.0.1:$PORT_WORKER", disable-tokenizer-autoload: true }
    metrics-url: http://127.0.0.1:$PORT_WORKER/metrics
    version: pip freeze | grep -E '^(mlx|smg)'

workloads:
  chat: { scenario: "D(32,24)" }
load: { concurrency: [1, 4], requests: 2x, warmup: 1 }

# A shared CPU changes its speed by half within seconds, so these limits are wide. Narrow them on a machine of your own.
audit: { drift: 100% }
baseline: [direct, history]
gates:
  all-completed: true
  max-regression: { output_tokens_per_s: 50%, ttft_ms.mean: 100% }
  stored:
    threshold: { output_tokens_per_s: 50% }

profiles:
  # mlx-lm's own server, against the router in front of its gRPC servicer. It needs Python.
  mlx:
    setup: mlx/setup.sh
    tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct
    env: { PATH: $PWD/mlx/.cache/venv/bin:$PATH, WEIGHTS: $PWD/mlx/.cache/$MODEL }
    # mlx-lm's server cannot force a length, so neither does.
    ignore-eos: false
    servers:
      direct:
        command: mlx_lm.server --model "$WEIGHTS" --host 127.0.0.1 --port "$PORT"
        version: pip freeze | grep '^mlx'
      routed:
        processes:
          worker:
            command: python -m smg_grpc_servicer.mlx.server --model "$WEIGHTS" --host 127.0.0.1 --port "$PORT_WORKER"
            # The port opens before the warm-up.
            ready: { http: null, log: gRPC server listening on }
          router:
            args: { worker-urls: "grpc://127.0.0.1:$PORT_WORKER", disable-tokenizer-autoload: null }
        metrics-url: null
  # SMG's own lengths. On Apple silicon, give --profile mlx --profile full.
  full:
    workloads:
      chat: { scenario: "D(100,256)", load: { requests: 60 } }
      agent: { scenario: "D(2500,256)", load: { requests: 40 } }
    load: { warmup: 2, duration: 30m }
