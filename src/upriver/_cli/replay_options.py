"""The flags that `why` and `retest` share."""

import argparse
import io
import json
from typing import Any, get_args

from upriver._cli import options
from upriver._cli.common import positive
from upriver._errors import InputError, UsageError
from upriver._formats.io.streams import opened
from upriver._model import Tool
from upriver.why._replay.endpoints.endpoint import ApiName, Endpoint
from upriver.why._replay.endpoints.tools import read_tools
from upriver.why._replay.programs.program import Program, load_program


def add_shared(parser: argparse.ArgumentParser) -> None:
    """Adds the flags for the output, and for what to replay on."""
    add = parser.add_argument
    add("--out", default="runs", metavar="DIR", help="where results go (default: %(default)s)")
    add("--format", choices=("text", "json"), default="text")
    options.add_policy(parser)

    add = parser.add_argument_group("what to replay on").add_argument
    add("--endpoint", metavar="URL", help="a model server's base URL, which mostly ends in /v1")
    add("--model", metavar="NAME", help="the model to ask there")
    add("--api", choices=get_args(ApiName), default="chat", help="default: %(default)s")
    add(
        "--api-key-env",
        default=Endpoint.api_key_env,
        metavar="VAR",
        help="holds the key; without it, only OpenAI and Anthropic get one, each its own",
    )
    add("--header", action="append", metavar="NAME=VALUE", help="send it; it is stored nowhere")
    add("--param", action="append", metavar="NAME=JSON", help="add it to each request's body")
    add("--temperature", type=float, metavar="T", help="default: the server's")
    add("--max-output-tokens", type=positive, metavar="N", help="of a reply; default: the server's")
    add("--send-secrets", action="store_true", help="send the trace's secrets, not stand-ins")
    add("--allow-program", metavar="MOD:ATTR", help="import and rerun this upriver.why.Program")


def add_target(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("which action (default: the worst finding)")
    add = group.add_argument
    add("--run", metavar="ID", help="the run, if the file has several")
    add("--action", metavar="TOOL", help="a call of this tool")
    add("--match", action="append", metavar="[ARG=]TEXT", help="with this text in its arguments")
    add("--answer", metavar="TEXT", help="an answer that says this")
    return group


def system_of(args: argparse.Namespace) -> Program | Endpoint:
    """The program or the endpoint that the flags name."""
    if args.allow_program and not (args.endpoint or args.model):
        if args.header or args.param or args.send_secrets:
            raise UsageError("--header, --param and --send-secrets go with --endpoint")
        return load_program(args.allow_program)
    if args.allow_program or not (args.endpoint and args.model):
        remedy = "give either --endpoint URL and --model NAME, or --allow-program MOD:ATTR"
        raise UsageError("a replay needs one thing to run on", remedy=remedy)
    params = _pairs(args.param, "--param takes NAME=JSON")
    return Endpoint(
        args.endpoint,
        args.model,
        api_key_env=args.api_key_env,
        temperature=args.temperature,
        max_tokens=args.max_output_tokens,
        api=args.api,
        headers=_pairs(args.header, "--header takes NAME=VALUE"),
        params={name: _param(name, text) for name, text in params.items()},
        send_secrets=args.send_secrets,
    )


def _pairs(given: list[str] | None, usage: str) -> dict[str, str]:
    parts = [each.partition("=") for each in given or ()]
    if not all(name and equals for name, equals, _ in parts):
        raise UsageError(usage)  # what was given may be a secret, so it is not repeated
    return {name: value for name, _, value in parts}


def _param(name: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        remedy = f"put text in double quotes: --param '{name}=\"TEXT\"'"
        raise UsageError(f"the value of --param {name} is not JSON", remedy=remedy) from None


def text_in(file: str) -> str:
    try:
        with opened(file) as stream:
            return io.TextIOWrapper(stream, "utf-8-sig").read().strip()
    except UnicodeError:
        raise InputError("it is not UTF-8 text", file=file) from None


def tools_in(file: str | None) -> list[Tool] | None:
    """The tools that `--tools FILE` defines; None without the flag."""
    if file is None:
        return None
    try:
        return read_tools(json.loads(text_in(file)), file)
    except (ValueError, RecursionError) as error:
        raise InputError(f"not valid JSON: {error}", file=file) from None
