#!/bin/sh
# Installs the pinned packages into .cache/, and converts $MODEL there. It needs Python 3.10 or newer.
set -eu
cd "$(dirname "$0")"

if ! cmp -s requirements.txt .cache/venv/requirements.txt; then
  python3 -m venv .cache/venv
  .cache/venv/bin/pip install --quiet --requirement requirements.txt
  cp requirements.txt .cache/venv/
fi

# On an x86 CPU, MLX is tens of times slower in half precision.
if [ ! -e ".cache/$MODEL/config.json" ]; then
  rm -rf ".cache/$MODEL"
  # Files are fetched one by one, because some mirrors of the hub cannot list a snapshot by its commit.
  .cache/venv/bin/python -c 'import sys, huggingface_hub as hub; print(*hub.list_repo_files(sys.argv[1]), sep="\n")' "$MODEL" |
    grep -E '\.(json|safetensors|txt)$' |
    xargs -n 1 .cache/venv/bin/hf download "$MODEL" --local-dir .cache/hub
  .cache/venv/bin/mlx_lm.convert --hf-path .cache/hub --mlx-path ".cache/$MODEL" --dtype float32
  rm -rf .cache/hub
fi
