#!/bin/bash
# Runs one entry of the master config as a suite: its cell for throughput, or its checks for an eval.
set -eu
if [ "$EVAL_ONLY" = true ]; then part=checks; else part=cells; fi
tokendyno run "benchmarks/$FRAMEWORK.yaml" --only "$part" --out .cache/runs --json \
  --set "model=$MODEL" --set "workloads.fixed.scenario=D($ISL,$OSL)" --set "load.concurrency=$CONC" \
  > "$RESULT_FILENAME.json"
