# yaml-language-server: $schema=../../suite.schema.json
# A server with a KV cache against a plain one: the cache must cost little, and gain much.
# As it stands it runs llama.cpp on a CPU, and needs micromamba.
# With --profile vllm-cpu it is vLLM with its own connector, which keeps the cache in files, on a CPU.
# That connector is made for debugging, and writing the files costs it the gate on random prompts.
# With --profile lmcache it is vLLM with LMCache, which needs a GPU. That profile has not been run.
model: HuggingFaceTB/SmolLM2-135M-Instruct
setup: ../llama-cpp/setup.sh
env: { CACHE: ../llama-cpp/.cache }

x-llama: &llama
  command: $CACHE/env/bin/llama-server -m "$CACHE/$MODEL/q8_0.gguf" --host 127.0.0.1 --port "$PORT" -c 2048 -np 4 -t 1 --metrics
servers:
  plain:
    <<: *llama
    args: { no-cache-prompt: true, cache-ram: 0 }
  cached:
    <<: *llama
    logs: { during: { replay: selected slot by LCP similarity } }

workloads:
  # Nothing repeats, so the cache must neither slow the server nor seem to speed it up.
  random:
    scenario: "D(400,1)"
    load: { requests: 4, warmup: 1 }
    gates:
      max-regression: { total_tokens_per_s: 5% }
      max-improvement: { total_tokens_per_s: 10% }
  # One prompt, twice.
  replay:
    scenario: "D(400,1)"
    documents: 1
    warm-rounds: 1
    gates:
      min: { warm_cache_hit_percent: 50 }
  long-documents:
    scenario: "D(400,4)"
    documents: 3
    warm-rounds: 1
    load: { warmup: 1 }
    gates:
      min-improvement: { warm_ttft_ms: 60%, warm_ms_per_request: 15% }
      min: { ttft_speedup: 1, round_speedup: 1 }
      threshold: { cold_ms_per_request: 100% }

baseline: plain
gates: { all-completed: true, token-tolerance: 1% }

profiles:
  vllm-cpu:
    model: ../engines/.cache/model/SmolLM2-135M-Instruct
    setup: ../engines/install.sh vllm model
    # vLLM takes a minute to start, so each server is launched only once.
    order: grouped
    repeats: 5
    servers:
      plain:
        command: &vllm-cpu >-
          ../engines/bin/vllm serve "$MODEL" --host 127.0.0.1 --port "$PORT" --no-enable-prefix-caching
          --dtype float32 --enforce-eager --max-model-len 2048 --kv-cache-memory-bytes 1G
        args: { no-cache-prompt: null, cache-ram: null, enable-prompt-tokens-details: true }
      cached:
        command: *vllm-cpu
        args:
          enable-prompt-tokens-details: true
          kv-transfer-config:
            kv_connector: ExampleConnector
            kv_role: kv_both
            kv_connector_extra_config: { shared_storage_path: .cache/kv-$PORT }
        logs: { during: { replay: External Cache Hit } }
        stop: rm -rf ".cache/kv-$PORT"
    workloads:
      long-documents:
        gates:
          min: { "counter.vllm:external_prefix_cache_hits_total": 1 }
  lmcache:
    model: Qwen/Qwen3-14B
    setup: null
    servers:
      plain:
        command: vllm serve "$MODEL" --host 127.0.0.1 --port "$PORT" --no-enable-prefix-caching
        args: { no-cache-prompt: null, cache-ram: null, enable-prompt-tokens-details: true }
      cached:
        command: vllm serve "$MODEL" --host 127.0.0.1 --port "$PORT" --no-enable-prefix-caching
        args:
          enable-prompt-tokens-details: true
          kv-transfer-config: { kv_connector: LMCacheConnectorV1, kv_role: kv_both }
        env: { LMCACHE_MAX_LOCAL_CPU_SIZE: 80 }
        logs: { during: { replay: Retrieved } }
    workloads:
      random: { scenario: "D(10000,1)", load: { requests: 50, warmup: 3 } }
      replay: { scenario: "D(10000,1)" }
      long-documents:
        scenario: "D(10000,200)"
        documents: 30
        warm-rounds: 2
        load: { concurrency: 5, warmup: 5 }
        gates:
          min: { "counter.vllm:external_prefix_cache_hits_total": 1 }
  # Tonight's cache against the last five nights, in place of the plain server.
  nightly:
    baseline: history:5
    servers: { plain: null }
    workloads:
      random: null
      long-documents:
        gates:
          { min-improvement: null, max-regression: { warm_ttft_ms: 20%, warm_ms_per_request: 20% } }
