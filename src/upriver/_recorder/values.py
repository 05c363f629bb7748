"""Turns what a user's function takes, returns and raises into text."""

import inspect
from collections.abc import Callable
from typing import Any

import msgspec

from upriver._ledger.event import to_json


def as_text(value: object) -> str:
    """A string as it is; anything else as JSON, with `repr` for what JSON cannot hold."""
    if isinstance(value, str):
        return value
    try:
        return to_json(msgspec.to_builtins(value, enc_hook=_plain, str_keys=True)).decode()
    except Exception:  # a cycle, a tuple as a key, a failing hook: none may break the user's call
        return to_json(_repr(value)).decode()


def arguments_text(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> str:
    """A call's arguments as a JSON object, each under its parameter's name."""
    try:
        signature = inspect.signature(function)
        named = dict(signature.bind(*args, **kwargs).arguments)
    except (TypeError, ValueError):  # a wrong call, which is about to raise, or a built-in
        return as_text({"args": args, **kwargs})
    for position, (name, parameter) in enumerate(signature.parameters.items()):
        if position == 0 and name in ("self", "cls"):
            named.pop(name, None)
        elif parameter.kind is parameter.VAR_KEYWORD:
            named.update(named.pop(name, {}))
    return as_text(named)


def error_text(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


def _plain(value: object) -> object:
    if isinstance(value, str):  # a subclass
        return str(value)
    for method in ("model_dump", "to_dict"):  # pydantic, and the model vendors' clients
        if callable(convert := getattr(value, method, None)):
            return convert()
    return _repr(value)


def _repr(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return object.__repr__(value)
