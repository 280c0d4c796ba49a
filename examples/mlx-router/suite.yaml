# yaml-language-server: $schema=../../suite.schema.json
# mlx-lm's own HTTP server against the SMG router in front of its MLX gRPC servicer.
# The lengths suit a small CPU. On Apple silicon, add --profile full.
model: HuggingFaceTB/SmolLM2-135M-Instruct
tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct
setup: ./setup.sh
watch: [requirements.txt, setup.sh]
env:
  PATH: $PWD/.cache/venv/bin:$PATH
  WEIGHTS: $PWD/.cache/$MODEL
# mlx-lm's server cannot force a length, so neither does.
ignore-eos: false

servers:
  direct:
    command: mlx_lm.server --model "$WEIGHTS" --host 127.0.0.1 --port "$PORT"
    version: pip freeze | grep -E '^mlx'
  routed:
    processes:
      worker:
        command: python -m smg_grpc_servicer.mlx.server --model "$WEIGHTS" --host 127.0.0.1 --port "$PORT_WORKER"
        # The port opens before the warm-up.
        ready: { log: gRPC server listening on }
      router:
        command: smg launch --host 127.0.0.1 --port "$PORT"
        args:
          worker-urls: grpc://127.0.0.1:$PORT_WORKER
          prometheus-host: 127.0.0.1
          prometheus-port: $PORT_METRICS
    version: pip freeze | grep -E '^(mlx|smg)'

workloads:
  chat: { scenario: "D(40,12)" }
  agent: { scenario: "D(100,12)" }
load: { concurrency: [1, 4], requests: 4, duration: 10m }

profiles:
  full:
    workloads:
      chat: { scenario: "D(100,256)", load: { requests: 60 } }
      agent: { scenario: "D(2500,256)", load: { requests: 40 } }
    load: { warmup: 2, duration: 30m }
    repeats: 3
