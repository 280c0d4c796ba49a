"""Writes a small seeded LoRA adapter for a Llama model, for both llama.cpp and vLLM.

Usage: write_adapter.py MODEL_FOLDER OUT_FOLDER
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from safetensors.numpy import save_file

RANK = 8
LAYERS = 4
# Weights of this size change the greedy reply, and keep it finite.
DEVIATION = 0.3


def main(model: Path, out: Path) -> None:
    width: int = json.loads((model / "config.json").read_text())["hidden_size"]
    random = np.random.default_rng(0)
    out.mkdir(parents=True, exist_ok=True)
    writer = gguf.GGUFWriter(out / "noise.gguf", "llama")
    writer.add_type(gguf.GGUFType.ADAPTER)
    writer.add_string(gguf.Keys.Adapter.TYPE, "lora")
    writer.add_float32(gguf.Keys.Adapter.LORA_ALPHA, RANK)

    tensors = {}
    for layer in range(LAYERS):
        for half, shape in (("a", (RANK, width)), ("b", (width, RANK))):
            weights = random.normal(0, DEVIATION, shape).astype(np.float32)
            writer.add_tensor(f"blk.{layer}.attn_output.weight.lora_{half}", weights)
            module = f"base_model.model.model.layers.{layer}.self_attn.o_proj"
            tensors[f"{module}.lora_{half.upper()}.weight"] = weights

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    save_file(tensors, out / "adapter_model.safetensors")
    config = {"peft_type": "LORA", "r": RANK, "lora_alpha": RANK, "target_modules": ["o_proj"]}
    (out / "adapter_config.json").write_text(json.dumps(config))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
