#!/bin/sh
# Installs llama.cpp into .cache/, and converts $MODEL. It needs micromamba and ../llama-cpp/setup.sh.
set -eu
cd "$(dirname "$0")"

../llama-cpp/setup.sh

# The build that converts the model does not honour ignore_eos, so a later one serves it.
llama='llama.cpp=9222=cpu*'
if ! grep -qsxF "$llama" .cache/env/installed; then
  rm -rf .cache/env
  micromamba create --yes --quiet --prefix "$PWD/.cache/env" --override-channels --channel conda-forge "$llama"
  echo "$llama" > .cache/env/installed
fi
