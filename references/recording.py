"""Greedy decoding with the best candidates of each step, for any library.

A recorder is run as `python record_x.py JOB RECORDING`. Both files are JSON.
"""

from __future__ import annotations

import json
import platform
import sys
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

# Token ids with their log probabilities, best first.
Ranking = list[tuple[int, float]]
Json = dict[str, object]


@dataclass
class Job:
    model: str
    prompts: list[str]
    max_tokens: int
    top_k: int
    dtype: str
    revision: str | None = None


@dataclass
class Model:
    encode: Callable[[str], list[int]]
    decode: Callable[[list[int]], str]
    # Yields a ranking for each step, and goes on with its best token.
    generate: Callable[[list[int]], Iterator[Ranking]]
    end_ids: Collection[int]
    provenance: Json
    versions: dict[str, str]


def describe(model: Model, context: list[int], token: int, logprob: float) -> Json:
    # Decoded alone, a token loses its opening space in some vocabularies.
    before = model.decode(context).rstrip("\ufffd")
    text = model.decode([*context, token])[len(before) :]
    candidate: Json = {"id": token, "text": text.rstrip("\ufffd"), "logprob": max(logprob, -9999)}
    if text.endswith("\ufffd"):
        candidate["partial"] = True
    if token in model.end_ids:
        candidate["end"] = True
    return candidate


def record_prompt(model: Model, prompt: str, max_tokens: int) -> Json:
    input_ids = model.encode(prompt)
    if not input_ids:
        sys.exit(f"The prompt {prompt!r} has no tokens.")

    context = list(input_ids)
    steps: list[Json] = []
    for ranking in islice(model.generate(input_ids), max_tokens):
        top = [describe(model, context, token, logprob) for token, logprob in ranking]
        steps.append({**top[0], "top": top})
        if "end" in top[0]:
            break
        context.append(ranking[0][0])

    text = "".join(str(step["text"]) for step in steps if "end" not in step)
    recorded: Json = {"prompt": prompt, "input_ids": input_ids, "text": text, "steps": steps}
    return {**recorded, "ended": True} if "end" in steps[-1] else recorded


def main(load: Callable[[Job], Model]) -> None:
    job_file, recording_file = map(Path, sys.argv[1:])
    job = Job(**json.loads(job_file.read_text(encoding="utf-8")))
    model = load(job)

    prompts: list[Json] = []
    for number, prompt in enumerate(job.prompts, 1):
        print(f"prompt {number} of {len(job.prompts)}", flush=True)
        prompts.append(record_prompt(model, prompt, job.max_tokens))

    known = {name: value for name, value in model.provenance.items() if value is not None}
    system = {"python": platform.python_version(), "system": platform.platform(terse=True)}
    versions = {**model.versions, **system}
    recording = json.dumps({**known, "versions": versions, "prompts": prompts}, allow_nan=False)
    recording_file.write_text(recording, encoding="utf-8")
