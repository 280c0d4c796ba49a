"""Usage: parse_flags.py ENGINE LINES ANSWERS. Gives command lines to the engine's own parser.

A line with `is_validated` also has its speculative settings validated, which reads its model's
config.json. No server is started.
"""

import argparse
import contextlib
import functools
import importlib.util
import io
import json
import os
import sys
from pathlib import Path
from typing import TypedDict
from unittest.mock import patch


class Line(TypedDict):
    words: list[str]
    env: dict[str, str]
    is_validated: bool


Answer = dict[str, object]


@functools.cache
def vllm_parser() -> argparse.ArgumentParser:
    from vllm.entrypoints.cli.serve import ServeSubcommand
    from vllm.utils.argparse_utils import FlexibleArgumentParser

    parser: argparse.ArgumentParser = FlexibleArgumentParser()
    ServeSubcommand().subparser_init(parser.add_subparsers(dest="subparser"))
    return parser


def parse_vllm(line: Line) -> Answer:
    from vllm.config import ParallelConfig
    from vllm.engine.arg_utils import AsyncEngineArgs
    from vllm.entrypoints.cli.serve import validate_parsed_serve_args
    from vllm.v1.worker.gpu.spec_decode.dfly.config import DFlySpeculatorConfig

    parsed = vllm_parser().parse_args(["serve", *line["words"]])
    validate_parsed_serve_args(parsed)
    parsed.model = parsed.model_tag or parsed.model
    if not line["is_validated"]:
        return {}

    args = AsyncEngineArgs.from_cli_args(parsed)
    if args.speculative_config["method"] == "dfly":
        # A whole DFly config needs a checkpoint of its own, so only its check of the options runs.
        options = {"enable_adaptive_verification": False, **args.speculative_config}
        DFlySpeculatorConfig.apply_options(argparse.Namespace(**options))
        return {}
    config = args.create_speculative_config(args.create_model_config(), ParallelConfig())
    rates = config.synthetic_acceptance_rates
    return {"length": rates and 1 + sum(rates)}


def parse_sglang(line: Line) -> Answer:
    from sglang.srt.arg_groups.speculative_hook import handle_speculative_decoding, resolving_view
    from sglang.srt.environ import envs
    from sglang.srt.server_args import prepare_server_args

    with patch.dict(os.environ, line["env"]):
        args = prepare_server_args(line["words"])
        if not line["is_validated"]:
            return {}
        handle_speculative_decoding(args)
        length = envs.SGLANG_SIMULATE_ACC_LEN.get()
        return {
            "length": length if length > 0 else None,
            "token_mode": envs.SGLANG_SIMULATE_ACC_TOKEN_MODE.get(),
            "top_k": resolving_view(args).speculative_eagle_topk,
        }


@functools.cache
def is_declared(engine: str, variable: str) -> bool:
    """Both engines list most variables in one file, and read a few where they use them."""
    spec = importlib.util.find_spec(engine)
    assert spec and spec.origin
    package = Path(spec.origin).parent
    listed = package / {"vllm": "envs.py", "sglang": "srt/environ.py"}[engine]
    return f" {variable} = Env" in listed.read_text() or any(
        f'"{variable}"'.encode() in path.read_bytes() for path in [listed, *package.rglob("*.py")]
    )


def answer(engine: str, line: Line) -> Answer:
    for variable in line["env"]:
        if variable.startswith(f"{engine.upper()}_") and not is_declared(engine, variable):
            return {"error": f"{engine} does not read {variable}"}

    # argparse prints its complaint, and exits.
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            return {"vllm": parse_vllm, "sglang": parse_sglang}[engine](line)
    except SystemExit:
        return {"error": complaint.getvalue().strip().splitlines()[-1]}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}"}


def main(engine: str, lines_file: str, answers_file: str) -> None:
    lines: dict[str, Line] = json.loads(Path(lines_file).read_text())
    answers = {name: answer(engine, line) for name, line in lines.items()}
    Path(answers_file).write_text(json.dumps(answers))


if __name__ == "__main__":
    main(*sys.argv[1:])
