"""Checks a call against its annotations, so that every mistake is a UserError in Python's terms."""

import functools
import inspect
import os
import re
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError

from erlens.core.os_errors import describe_os_error
from erlens.models.errors import UserError

Parameters = ParamSpec("Parameters")
Returned = TypeVar("Returned")

FilePath = str | Path
Names = str | Sequence[str]
Answers = Mapping[str, str | int | Sequence[str | int]]

_KINDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    Path: "a path",
    Callable: "a function",
    Any: "values",
}


def checked(function: Callable[Parameters, Returned]) -> Callable[Parameters, Returned]:
    """For each public function and method."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Returned:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            takes = ", ".join(name for name in signature.parameters if name != "self")
            raise UserError(f"{function.__name__}(): {error}. It takes: {takes}.") from None
        for name, value in bound.arguments.items():
            parameter = signature.parameters[name]
            if parameter.kind is parameter.VAR_POSITIONAL:
                bound.arguments[name] = [_checked_value(parameter, each) for each in value]
            elif parameter.annotation is not parameter.empty:
                bound.arguments[name] = _checked_value(parameter, value)
        try:
            return function(*bound.args, **bound.kwargs)
        except UserError as error:
            error.args = (_in_python_terms(error.with_option, signature),)
            error.option = ""
            raise
        except OSError as error:
            raise UserError(describe_os_error(error)) from error

    return call


def as_list(given: object) -> list[Any]:
    """One name or path stands for a list of one."""
    if given is None:
        return []
    return list(given) if isinstance(given, list | tuple) else [given]


def as_path(given: FilePath) -> Path:
    try:
        return Path(given).expanduser()
    except RuntimeError as error:
        raise UserError(f"{given} starts with the home of no user. Check the path.") from error


def as_answers(given: Answers | None) -> dict[str, list[str]]:
    return {about: [str(one) for one in as_list(said)] for about, said in (given or {}).items()}


def _checked_value(parameter: inspect.Parameter, given: object) -> object:
    if type(given) is parameter.annotation:
        return given
    kind, value = parameter.annotation, _plain(given)
    # Python counts True as 1, which nobody means by an age or a stage.
    if not isinstance(value, bool) or bool in (kind, *get_args(kind)):
        try:
            return _adapter(kind).validate_python(value)
        except ValidationError:
            pass
    simple = isinstance(value, str | int | float | list | dict | NoneType)
    shown = reprlib.repr(value) if simple else f"a {type(value).__name__}"
    raise UserError(f"{parameter.name} takes {_described(kind)}, not {shown}.")


@functools.cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(arbitrary_types_allowed=True))


def _plain(value: Any) -> Any:
    """A notebook's values are often NumPy's or pandas', which JSON and pydantic do not know."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, os.PathLike):
        return str(as_path(os.fspath(value)))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    listed = isinstance(value, Iterable) and getattr(value, "ndim", 1) == 1
    if listed and not isinstance(value, str | bytes):
        return [_plain(item) for item in value]
    return value


def _described(kind: Any) -> str:
    origin, parts = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        shown = [part for part in parts if part is not NoneType]
        return " or ".join(
            _described(part) for part in shown if part is not str or Path not in parts
        )
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin is Annotated:
        return f"{_described(parts[0])} from {parts[1].ge}"
    if origin is Sequence:
        return "a list of them"
    if origin is Mapping:
        return f"a dict from names to {_described(parts[1])}"
    return _KINDS.get(origin or kind) or f"a {kind.__name__}"


def _in_python_terms(message: str, signature: inspect.Signature) -> str:
    """Core names a remedy by its command-line option, which here is a keyword."""

    def keyword(option: re.Match[str]) -> str:
        parameter = signature.parameters.get(option[1].replace("-", "_"))
        if parameter is None:
            return option[0]
        value = option[2] or ("True" if parameter.annotation is bool else "...")
        return f"{parameter.name}={value}"

    def answers(options: re.Match[str]) -> str:
        asked = re.findall(r"--answer '(.+?)=\.\.\.'", options[0])
        return f"answers={{{', '.join(f'{about!r}: ...' for about in asked)}}}"

    message = re.sub(r"--answer '.+=\.\.\.'", answers, message)
    options = r"(?<![^\s(])--([a-z][a-z-]*)(?: ('\w+'))?"
    return re.sub(options, keyword, message).replace("....", "...")
