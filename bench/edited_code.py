"""Plants a fault as a porter would make it: in the model's own source code."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any, NamedTuple
from unittest import mock


class Edit(NamedTuple):
    """`old` is as ast.unparse() spells it, so the source's own layout does not matter."""

    function: str  # such as "llama.LlamaMLP.forward", in transformers
    old: str
    new: str


@contextmanager
def edited(edit: Edit) -> Iterator[None]:
    family, *classes, name = edit.function.split(".")
    module = import_module(f"transformers.models.{family}.modeling_{family}")
    owner = getattr(module, classes[0]) if classes else module
    original = inspect.unwrap(getattr(owner, name))
    definition = ast.parse(textwrap.dedent(inspect.getsource(original))).body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.decorator_list = []
    source = ast.unparse(definition)
    if edit.old not in source:
        raise ValueError(f"{edit.function} has no {edit.old!r}:\n{source}")
    made: dict[str, Any] = {}
    exec(source.replace(edit.old, edit.new), vars(sys.modules[original.__module__]), made)
    with mock.patch.object(owner, name, made[original.__name__]):
        yield
