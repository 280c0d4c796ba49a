#!/usr/bin/env bash
# Installs engines that run on a CPU into .cache/ beside this file, from their makers' packages or conda-forge.
# Usage: install.sh vllm|sglang|ollama|litellm|model|api-models ...
# It needs x86-64 Linux, curl, and python3 with its headers; g++ for vLLM, and micromamba for Ollama and api-models.
set -euo pipefail
cd "$(dirname "$0")"
here=$PWD
mkdir -p .cache
cd .cache

VLLM=0.36.0
VLLM_SOURCE=https://files.pythonhosted.org/packages/e6/fa/d71b25a51093fd3b03cbdcb998c65ebb38a4da1b1603610cef0c1744cf0a/vllm-$VLLM.tar.gz
VLLM_SOURCE_SHA256=bed160ade6d9683b1001be352e5c8f23a32173185044aca96a8d0f23223f369a
SGLANG=1.0.1
OLLAMA=0.24.0
LITELLM=1.108.22
MODEL=SmolLM2-135M-Instruct

# The two PyTorch environments share most of their files through this cache.
export UV_CACHE_DIR=$PWD/uv-cache
uv() {
  [ -x uv/bin/uv ] || { python3 -m venv uv && uv/bin/pip install --quiet uv==0.13.15; }
  uv/bin/uv --quiet "$@"
}
new_environment() { uv venv --clear --python python3 "$1/env"; }
python_path() { "$1/env/bin/python" -c "import sysconfig; print(sysconfig.get_path('$2'))"; }

# vLLM's wheel is for CUDA, so its CPU kernels are compiled from its source, which takes about ten minutes.
install_vllm() {
  mkdir -p vllm/source
  curl --fail --silent --show-error --location "$VLLM_SOURCE" --output vllm/source.tar.gz
  sha256sum --check --quiet <<< "$VLLM_SOURCE_SHA256 vllm/source.tar.gz"
  tar --extract --file vllm/source.tar.gz --directory vllm/source --strip-components 1
  new_environment vllm
  uv pip install --python vllm/env --requirement vllm/source/requirements/common.txt \
    torch==2.14.0 torchvision==0.29.2 numba==0.65.0 setuptools
  uv pip install --python vllm/env --no-deps "vllm==$VLLM"
  uv pip uninstall --python vllm/env triton
  compile_vllm
  link_vllm
}

compile_vllm() {
  local torch name
  torch=$(python_path vllm purelib)/torch
  local flags=(-std=c++20 -fPIC -fopenmp -Ivllm/source/csrc -I"$torch/include"
    -I"$torch/include/torch/csrc/api/include" -I"$(python_path vllm include)"
    -DVLLM_CPU_EXTENSION -DVLLM_STANDALONE_CPU_MRV2 -DVLLM_NUMA_DISABLED -DTORCH_EXTENSION_NAME=_C)
  vllm/env/bin/python vllm/source/csrc/cpu/generate_cpu_attn_dispatch.py
  mkdir -p vllm/objects
  # Without an AVX flag the bindings leave oneDNN out.
  g++ "${flags[@]}" -O0 -c vllm/source/csrc/cpu/torch_bindings.cpp -o vllm/objects/torch_bindings.o
  for name in cpu_attn activation layernorm pos_encoding utils block_table input_batch \
    spec_decode_utils cpu_isa sampling_kernels; do
    g++ "${flags[@]}" -O2 -mavx2 -mfma -mf16c -c "vllm/source/csrc/cpu/$name.cpp" -o "vllm/objects/$name.o"
  done
}

link_vllm() {
  local packages
  packages=$(python_path vllm purelib)
  local library=$packages/vllm/_C.abi3.so
  local flags=(-shared -fPIC -fopenmp -L"$packages/torch/lib" -Wl,-rpath,"$packages/torch/lib" -ltorch -ltorch_cpu -lc10)
  rm -f "$packages"/vllm/_C{,_AVX2,_AVX512}.abi3.so
  g++ vllm/objects/*.o "${flags[@]}" -o "$library"
  # The kernels that were left out abort if they are called. Sampling with top_p is one of them.
  ldd -r "$library" | awk '/^undefined symbol: _Z/ { print "void " $3 "(void) { __builtin_abort(); }" }' > vllm/missing.c
  g++ vllm/objects/*.o -x c vllm/missing.c "${flags[@]}" -o "$library"
  # vLLM picks one of these names by the processor.
  ln -s _C.abi3.so "$packages/vllm/_C_AVX2.abi3.so"
  ln -s _C.abi3.so "$packages/vllm/_C_AVX512.abi3.so"
  # On x86 it wants triton-cpu, which is not on PyPI, so it is given the model runner of other processors.
  sed --in-place \
    -e 's/if cls.get_cpu_architecture() == CpuArchEnum.X86 and not HAS_TRITON:/if False:/' \
    -e 's/return not HAS_TRITON and cls.get_cpu_architecture() != CpuArchEnum.X86/return not HAS_TRITON/' \
    "$packages/vllm/platforms/cpu.py"
}

# SGLang runs on PyTorch's own operators, without the GPU kernels that its wheel asks for.
install_sglang() {
  local packages
  new_environment sglang
  uv pip install --python sglang/env --no-deps "sglang==$SGLANG"
  packages=$(python_path sglang purelib)
  sed -n '/extra ==/d; s/^Requires-Dist: //p' "$packages"/sglang-*.dist-info/METADATA |
    grep -viE '^(cuda-|flashinfer|humming|nvidia-(cutlass|mathdx)|nvshmem|quack|sgl-|sglang-kernel|tilelang|tml-renderers|torch.memory.saver|torchcodec)' \
      > sglang/requirements.txt
  uv pip install --python sglang/env --prerelease allow --requirement sglang/requirements.txt
  cp "$here/sgl_kernel.py" "$packages/"
}

install_ollama() {
  micromamba create --yes --quiet --prefix "$PWD/ollama/env" --override-channels \
    --channel conda-forge "ollama=$OLLAMA=cpu*"
}

install_litellm() {
  new_environment litellm
  uv pip install --python litellm/env "litellm[proxy]==$LITELLM"
}

install_model() {
  local name
  for name in {config,generation_config,special_tokens_map,tokenizer,tokenizer_config}.json model.safetensors; do
    curl --fail --silent --show-error --location --create-dirs --output "model/$MODEL/$name" \
      "${HF_ENDPOINT:-https://huggingface.co}/HuggingFaceTB/$MODEL/resolve/main/$name"
  done
}

# These are models for embeddings, rerank and images, in llama.cpp's example, and a LoRA adapter for $MODEL.
install_api_models() {
  local example=$here/../llama-cpp
  MODEL=HuggingFaceTB/$MODEL "$example/setup.sh"
  MODEL=sentence-transformers/all-MiniLM-L6-v2 QUANTS='' "$example/setup.sh"
  MODEL=cross-encoder/ms-marco-MiniLM-L6-v2 QUANTS='' "$example/setup.sh"
  # As published, it cuts each image into 17 tiles, which take a CPU minutes.
  MODEL=HuggingFaceTB/SmolVLM-256M-Instruct QUANTS='' IMAGE_EDGE=512 "$example/setup.sh"
  "$example/.cache/env/bin/python" "$here/write_adapter.py" "$example/.cache/HuggingFaceTB/$MODEL/hub" adapter
}

for engine in "$@"; do
  # setup.sh keeps its own record of what it has converted.
  if [ "$engine" = api-models ]; then
    install_api_models
    continue
  fi
  version_name=${engine^^}
  if [ ! -e "$engine/installed-${!version_name}" ]; then
    "install_$engine"
    touch "$engine/installed-${!version_name}"
  fi
done
