"""Records a parity reference with transformers."""

from collections.abc import Iterator

import torch
import transformers
from recording import Job, Model, Ranking, main


def load(job: Job) -> Model:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    dtype = job.dtype
    tokenizer = transformers.AutoTokenizer.from_pretrained(job.model, revision=job.revision)
    model = transformers.AutoModelForCausalLM.from_pretrained(
        job.model, revision=job.revision, dtype=getattr(torch, dtype)
    ).to(device)
    torch.set_grad_enabled(False)

    # Not model.generate, which would apply the checkpoint's sampling defaults.
    def generate(input_ids: list[int]) -> Iterator[Ranking]:
        tokens, cache = input_ids, None
        while True:
            inputs = torch.tensor([tokens], device=device)
            output = model(inputs, past_key_values=cache, use_cache=True)
            best = output.logits[0, -1].float().log_softmax(-1).topk(job.top_k)
            yield list(zip(best.indices.tolist(), best.values.tolist(), strict=True))
            tokens, cache = [int(best.indices[0])], output.past_key_values

    configured = model.generation_config.eos_token_id
    return Model(
        tokenizer=tokenizer,
        decode=lambda ids: tokenizer.decode(ids, clean_up_tokenization_spaces=False),
        generate=generate,
        end_ids=[
            tokenizer.eos_token_id,
            *(configured if isinstance(configured, list) else [configured]),
        ],
        provenance={
            "revision": getattr(model.config, "_commit_hash", None) or job.revision,
            "dtype": dtype,
            "device": device,
        },
        versions={"transformers": transformers.__version__, "torch": torch.__version__},
    )


if __name__ == "__main__":
    main(load)
