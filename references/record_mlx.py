"""Records a parity reference with mlx-lm."""

from collections.abc import Iterator
from importlib.metadata import version

import mlx.core as mx
import mlx_lm
from mlx_lm.models.cache import make_prompt_cache
from recording import Job, Model, Ranking, main


def load(job: Job) -> Model:
    model, tokenizer = mlx_lm.load(job.model, revision=job.revision)
    dtype = job.dtype
    model.set_dtype(getattr(mx, dtype))

    def generate(input_ids: list[int]) -> Iterator[Ranking]:
        tokens, cache = input_ids, make_prompt_cache(model)
        while True:
            logits = model(mx.array([tokens]), cache=cache)[0, -1].astype(mx.float32)
            logprobs = logits - mx.logsumexp(logits)
            best = mx.argsort(-logprobs)[: job.top_k]
            yield list(zip(best.tolist(), logprobs[best].tolist(), strict=True))
            tokens = [best[0].item()]

    return Model(
        tokenizer=tokenizer,
        decode=lambda ids: tokenizer.decode(ids, clean_up_tokenization_spaces=False),
        generate=generate,
        end_ids=tokenizer.eos_token_ids,
        provenance={
            "revision": job.revision,
            "dtype": dtype,
            "device": mx.default_device().type.name,
        },
        versions={name: version(name) for name in ("mlx", "mlx-lm")},
    )


if __name__ == "__main__":
    main(load)
