# Each key is a curve. An entry in perf-changelog.yaml names the keys to measure.
# Paths start at the folder that holds runners/. Copy examples/llama-cpp beside it, for its setup.sh.
smollm2-q8-cpu-llama:
  image: conda-forge/llama.cpp:8646
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  precision: q8_0
  framework: llama
  runner: ubuntu-latest
  multinode: false
  watch: [benchmarks/llama.yaml, benchmarks/capitals.mjs, ../llama-cpp/setup.sh]
  scenarios:
    fixed-seq-len:
      - isl: 64
        osl: 16
        search-space:
          - { tp: 1, conc-list: [1, 2], run-eval: true }

# llama.cpp has no synthetic acceptance, so this key shows it on the simulator, and its figures mean nothing.
# Under any other framework than "sim", a simulated result is not published.
simulated-mtp:
  image: tokendyno
  model: sim
  model-prefix: sim
  precision: none
  framework: sim
  runner: ubuntu-latest
  multinode: false
  watch: [benchmarks/sim.yaml, benchmarks/golden.yaml]
  scenarios:
    fixed-seq-len:
      - isl: 100
        osl: 100
        search-space:
          - { tp: 1, conc-list: [8], spec-decoding: mtp, run-eval: true }
