"""Turns nested containers and lists of cases into the flat names that a file has."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ._errors import Error

# As in golden/write.h.
VERSION_KEY, VERSION = "logitcheck_format", "1"

# The name under which the library pairs an array with the other side's only one.
UNNAMED = "array"


class Flat(NamedTuple):
    """What a safetensors file holds."""

    arrays: dict[str, Any]
    metadata: dict[str, str]


def _holds_only_numbers(value: Any) -> bool:
    if isinstance(value, (list, tuple)):
        return all(map(_holds_only_numbers, value))
    return isinstance(value, (int, float, complex, np.number, np.bool_))


def _is_one_array(values: Sequence[Any]) -> bool:
    try:
        return _holds_only_numbers(values) and np.asarray(values).dtype != object
    except ValueError:  # ragged
        return False


def _leaves(tree: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    if isinstance(tree, Mapping):
        for key, child in tree.items():
            if not isinstance(key, (str, int)):
                raise Error(f"the key {key!r} is not a string or an integer")
            yield from _leaves(child, (*path, key if isinstance(key, str) else str(int(key))))
    elif isinstance(tree, (list, tuple)) and not _is_one_array(tree):
        yield from _leaves(dict(enumerate(tree)), path)
    elif tree is not None:
        yield ".".join(path) or UNNAMED, tree


def is_case_list(tree: Any) -> bool:
    """Such as load_cases() returns."""
    is_list = isinstance(tree, (list, tuple)) and len(tree) > 0
    return is_list and all(isinstance(item, Mapping) for item in tree)


def metadata_of(tree: Any, given: Mapping[str, str] | None = None) -> dict[str, str]:
    """`given` replaces the tree's own, but a captured batch means nothing without its entries."""
    own = getattr(tree, "metadata", None) if given is None else given
    metadata = dict(own) if isinstance(own, Mapping) else {}
    if isinstance(entries := getattr(tree, "row_entries", None), str):
        metadata.setdefault("row_entries", entries)
    return metadata


def join_cases(cases: Sequence[Flat]) -> Flat:
    if len(cases) == 1:
        return cases[0]
    joined = Flat({}, {"logitcheck_cases": str(len(cases))})
    for index, (arrays, metadata) in enumerate(cases):
        joined.arrays.update({f"case{index}/{name}": array for name, array in arrays.items()})
        joined.metadata.update(
            {f"case{index}/{key}": text for key, text in metadata.items() if key != VERSION_KEY}
        )
    return joined


def flatten(tree: Any, metadata: Mapping[str, str] | None = None) -> Flat:
    """Names the leaves as the library names those of a pickle, so that the two pair up."""
    if is_case_list(tree):
        cases = [flatten(case, metadata_of(case) | dict(metadata or {})) for case in tree]
        return join_cases(cases)
    flat = Flat({}, metadata_of(tree, metadata))
    for name, leaf in _leaves(tree, ()):
        if isinstance(leaf, str):
            flat.metadata.setdefault(name, leaf)
        elif name in flat.arrays:
            raise Error(f"two entries have the name {name!r}")
        else:
            flat.arrays[name] = leaf
    return flat
