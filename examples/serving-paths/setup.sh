#!/bin/sh
# Installs llama.cpp and the router into .cache/, and converts $MODEL. It needs micromamba and ../llama-cpp/setup.sh.
set -eu
cd "$(dirname "$0")"

../llama-cpp/setup.sh

# The build that converts the model does not honour ignore_eos, so a later one serves it.
llama='llama.cpp=9222=cpu*'
router='smg==1.13.0'
if ! grep -qsxF "$llama $router" .cache/env/installed; then
  rm -rf .cache/env
  micromamba create --yes --quiet --prefix "$PWD/.cache/env" --override-channels \
    --channel conda-forge "$llama" python=3.12 pip
  .cache/env/bin/pip install --quiet "$router"
  echo "$llama $router" > .cache/env/installed
fi
