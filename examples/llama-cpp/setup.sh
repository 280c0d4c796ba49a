#!/bin/sh
# Installs llama.cpp into .cache/, and converts $MODEL to GGUF there if it is set. It needs micromamba.
# $QUANTS lists the quantisations to make. $IMAGE_EDGE converts a vision model's projector too, for images
# that are scaled to that many pixels.
set -eu
cd "$(dirname "$0")"

# This build of conda-forge's ships the converter, which needs PyTorch.
if [ ! -e .cache/env/installed ]; then
  micromamba create --yes --quiet --prefix "$PWD/.cache/env" --override-channels \
    --channel conda-forge 'llama.cpp=8646=cpu*' pytorch-cpu python=3.12 pip
  .cache/env/bin/pip install --quiet transformers==5.27.1 gguf==0.19.0 sentencepiece protobuf
  touch .cache/env/installed
fi
[ -n "${MODEL:-}" ] || exit 0
PATH="$PWD/.cache/env/bin:$PATH"

models=".cache/$MODEL"
if [ ! -e "$models/converted" ]; then
  # Files are fetched one by one, because some mirrors of the hub cannot list a snapshot by its commit.
  python -c 'import sys, huggingface_hub as hub; print(*hub.list_repo_files(sys.argv[1]), sep="\n")' "$MODEL" |
    grep -E '\.(json|safetensors|txt)$' |
    xargs -n 1 hf download "$MODEL" --local-dir "$models/hub"
  python .cache/env/bin/convert_hf_to_gguf.py "$models/hub" --outtype f32 --outfile "$models/f32.gguf"
  if [ -n "${IMAGE_EDGE:-}" ]; then
    python -c 'import json, pathlib, sys
file = pathlib.Path(sys.argv[1])
file.write_text(json.dumps(json.loads(file.read_text()) | {"size": {"longest_edge": int(sys.argv[2])}}))' \
      "$models/hub/preprocessor_config.json" "$IMAGE_EDGE"
    python .cache/env/bin/convert_hf_to_gguf.py "$models/hub" --mmproj --outtype f32 --outfile "$models/mmproj.gguf"
  fi
  for type in ${QUANTS-q8_0 q4_k_m q2_k}; do
    llama-quantize "$models/f32.gguf" "$models/$type.gguf" "$type"
  done
  touch "$models/converted"
fi
