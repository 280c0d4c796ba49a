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
from typing import Protocol

# Token ids with their log probabilities, best first.
Ranking = list[tuple[int, float]]
Json = dict[str, object]


@dataclass
class Job:
    model: str
    # Each has a `prompt`, and a conversation has `messages` and perhaps `tools` too.
    # One that is `optional` is left out if the template cannot show all of it.
    prompts: list[Json]
    max_tokens: int
    top_k: int
    dtype: str
    revision: str | None = None


class Tokenizer(Protocol):
    def encode(self, text: str, *, add_special_tokens: bool = True) -> list[int]: ...

    def apply_chat_template(
        self, conversation: object, *, tools: object, add_generation_prompt: bool, tokenize: bool
    ) -> str: ...


@dataclass
class Model:
    tokenizer: Tokenizer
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


def with_parsed_arguments(fields: Json) -> Json:
    """Templates take a call's arguments as an object, where the API has them as text."""
    arguments = fields.get("arguments")
    return {**fields, "arguments": json.loads(arguments)} if isinstance(arguments, str) else fields


def encode_chat(tokenizer: Tokenizer, chat: Json) -> list[int]:
    messages = json.loads(json.dumps(chat["messages"]), object_hook=with_parsed_arguments)

    def render(tools: object) -> str:
        return tokenizer.apply_chat_template(
            messages, tools=tools, add_generation_prompt=True, tokenize=False
        )

    text = render(chat.get("tools"))
    if chat["optional"] and chat.get("tools") and text == render(None):
        raise ValueError("the template has no place for tools")
    # The template has already put in the tokens that start a text.
    return tokenizer.encode(text, add_special_tokens=False)


def record_prompt(model: Model, input_ids: list[int], max_tokens: int) -> Json:
    context = list(input_ids)
    steps: list[Json] = []
    for ranking in islice(model.generate(input_ids), max_tokens):
        top = [describe(model, context, token, logprob) for token, logprob in ranking]
        steps.append({**top[0], "top": top})
        if "end" in top[0]:
            break
        context.append(ranking[0][0])

    text = "".join(str(step["text"]) for step in steps if "end" not in step)
    recorded: Json = {"input_ids": input_ids, "text": text, "steps": steps}
    return {**recorded, "ended": True} if "end" in steps[-1] else recorded


def main(load: Callable[[Job], Model]) -> None:
    job_file, recording_file = map(Path, sys.argv[1:])
    job = Job(**json.loads(job_file.read_text(encoding="utf-8")))
    model = load(job)

    prompts: list[Json] = []
    for number, prompt in enumerate(job.prompts, 1):
        print(f"prompt {number} of {len(job.prompts)}", flush=True)
        if "messages" in prompt:
            try:
                input_ids = encode_chat(model.tokenizer, prompt)
            # A template refuses a role or a tool with whatever error its author chose.
            except Exception as error:
                if prompt["optional"]:
                    continue
                sys.exit(f"The chat template refuses conversation {number}: {error}")
        else:
            input_ids = model.tokenizer.encode(str(prompt["prompt"]))
        if not input_ids:
            sys.exit(f"Prompt {number} has no tokens.")
        prompts.append({**prompt, **record_prompt(model, input_ids, job.max_tokens)})

    known = {name: value for name, value in model.provenance.items() if value is not None}
    system = {"python": platform.python_version(), "system": platform.platform(terse=True)}
    versions = {**model.versions, **system}
    recording = json.dumps({**known, "versions": versions, "prompts": prompts}, allow_nan=False)
    recording_file.write_text(recording, encoding="utf-8")
