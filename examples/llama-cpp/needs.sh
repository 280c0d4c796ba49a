#!/bin/sh
# Says what setup.sh needs and lacks, before anything is downloaded.
set -eu
cd "$(dirname "$0")"
[ ! -e .cache/env/installed ] || exit 0

lacks() {
  printf '%s\n' "$@" '"npm start" needs only Node.' >&2
  exit 2
}

command -v micromamba > /dev/null || lacks \
  'This installs llama.cpp from conda-forge with micromamba, which is not on your PATH.' \
  'Install it, as https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html says, and try again.'

free_gib=$(df -Pk . | awk 'NR == 2 { print int($4 / 1048576) }')
[ "$free_gib" -ge 5 ] || lacks "This needs 5 GiB of disk in $PWD, and $free_gib are free."

echo "The first run takes some minutes longer. It installs llama.cpp and its converter from conda-forge and PyPI," \
  "and a model from huggingface.co, into $PWD/.cache." >&2
