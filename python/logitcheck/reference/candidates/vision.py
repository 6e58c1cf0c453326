"""Mistakes on the way from the patches into the prompt."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .._edits import Edits
from .._mistake import Mistake, Scope, on_each
from .._parts import token_id

_TABLE = re.compile(r"pos(ition)?_embed(ding)?s?$")
_CONNECTOR = re.compile(r"connector|projector|merger")


def _mistake(cause: str, words: str, apply: Callable[[Edits, float], None]) -> Mistake:
    return Mistake(cause, words, apply, rows="from-image")


def position_table(scope: Scope) -> Iterator[Mistake]:
    def tables(module: nn.Module) -> list[nn.Embedding]:
        children = module.named_children()
        return [m for name, m in children if isinstance(m, nn.Embedding) and _TABLE.search(name)]

    def change(edit: Callable[[Tensor], Tensor], edits: Edits, table: Any, _: float) -> None:
        side = math.isqrt(len(table.weight))
        first = len(table.weight) - side**2  # after a class token's row
        grid = edit(table.weight[first:].unflatten(0, (side, side))).flatten(0, 1)
        weight = torch.cat([table.weight[:first], grid])
        edits.set(table, "weight", nn.Parameter(weight, requires_grad=False))

    def shifted(by: int, grid: Tensor) -> Tensor:
        index = (torch.arange(len(grid)) + by).clamp(0, len(grid) - 1)
        return grid[index][:, index]

    ways: dict[str, Callable[[Tensor], Tensor]] = {
        "counted column by column": lambda grid: grid.transpose(0, 1),
        "one too low on both axes": partial(shifted, -1),
        "one too high on both axes": partial(shifted, 1),
        "left out": torch.zeros_like,
    }
    found = [table for module in scope.find(tables, "vision") for table in tables(module)]
    for words, edit in ways.items() if found else ():
        apply = on_each(found, partial(change, edit))
        yield _mistake("position-table", f"the patches' positions {words}", apply)


def table_interpolation(scope: Scope) -> Iterator[Mistake]:
    """For towers that stretch their table to each picture's grid."""

    def flip(edits: Edits, module: Any, _: float) -> None:
        edits.set(module, "interpolation_align_corners", not module.interpolation_align_corners)

    if found := scope.find(lambda m: hasattr(m, "interpolation_align_corners"), "vision"):
        way = "without" if found[0].interpolation_align_corners else "with"
        words = f"the position table interpolated {way} align_corners"
        yield _mistake("position-table", words, on_each(found, flip))


def shuffle(scope: Scope) -> Iterator[Mistake]:
    """Whichever way a model merges a block of patches, its next matrix takes them side by side."""
    patch = getattr(getattr(scope.model.config, "vision_config", None), "hidden_size", 0)

    def block_side(module: nn.Module) -> int:
        count = module.in_features / patch if isinstance(module, nn.Linear) and patch else 0
        return math.isqrt(int(count)) if count > 1 and math.sqrt(count).is_integer() else 0

    def reorder(axes: tuple[int, ...], side: int, x: Tensor) -> Tensor:
        """The axes: 0 the tile, 1 and 2 the block's row and column, 3 and 4 the patch's."""
        grid = math.isqrt(x.shape[-2])
        shape = (-1, grid, grid) if axes[1:3] != (1, 2) else (-1, 1, 1)
        return x.reshape(*shape, side, side, patch).permute(axes).reshape(x.shape)

    def change(axes: tuple[int, ...], edits: Edits, module: Any, _: float) -> None:
        edits.argument(module, 0, partial(reorder, axes, block_side(module)))

    firsts: dict[str, nn.Module] = {}
    for path, module in scope.modules.items():
        if (match := _CONNECTOR.search(path)) and block_side(module):
            firsts.setdefault(re.sub(r"(?<=\w)\.[a-z_].*", "", path[match.start() :]), module)
    ways: dict[str, tuple[int, ...]] = {
        "each block of patches flattened column by column": (0, 1, 2, 4, 3, 5),
        "each block flattened channel by channel": (0, 1, 2, 5, 3, 4),
    }
    if "image_grid_thw" not in scope.inputs:  # Then the blocks form squares.
        ways |= {
            "the blocks of patches listed column by column": (0, 2, 1, 3, 4, 5),
            "the grid of patches transposed before merging": (0, 2, 1, 4, 3, 5),
            "runs of patches merged, in place of blocks": (0, 1, 3, 2, 4, 5),
        }
    for words, axes in ways.items() if firsts else ():
        yield _mistake("pixel-shuffle", words, on_each([*firsts.values()], partial(change, axes)))


def placement(scope: Scope) -> Iterator[Mistake]:
    decoder, tokens = scope.model.get_decoder(), scope.inputs["input_ids"][0]
    ids = [id_ for kind in ("image", "video") if (id_ := token_id(scope.model, kind)) is not None]
    rows = torch.isin(tokens, tokens.new_tensor(ids)).nonzero()[:, 0]
    if decoder not in scope.entered or not len(rows):
        return

    def shift(by: int, embeds: Tensor) -> Tensor:
        table = scope.model.get_input_embeddings()
        moved = embeds.clone()
        # Its class's forward, since the module's own may be giving the port's whole tensor.
        placeholders = tokens[rows].clamp(max=len(table.weight) - 1)
        moved[:, rows] = type(table).forward(table, placeholders).to(embeds.dtype)
        moved[:, (rows + by) % len(tokens)] = embeds[:, rows]
        return moved

    def repeat(runs: Tensor, embeds: Tensor) -> Tensor:
        return embeds.index_copy(1, runs.flatten(), embeds[:, runs[0].repeat(len(runs))])

    def editing(edit: Callable[[Tensor], Tensor]) -> Callable[[Edits, float], None]:
        return lambda edits, _: edits.argument(decoder, "inputs_embeds", edit)

    for by, words in ((1, "late"), (-1, "early")):
        words = f"the image's features written one row {words}"
        yield _mistake("features-shifted", words, editing(partial(shift, by)))
    runs = rows.tensor_split(((rows.diff() > 1).nonzero()[:, 0] + 1).cpu())
    if len(runs) > 1 and len({len(run) for run in runs}) == 1:
        for words, ordered in (("first", runs), ("last", runs[::-1])):
            words = f"the {words} image's or tile's features in every place"
            yield _mistake("image-repeated", words, editing(partial(repeat, torch.stack(ordered))))


def deepstack(scope: Scope) -> Iterator[Mistake]:
    def apply(factor: int, edits: Edits, _: float) -> None:
        edits.argument(decoder, "deepstack_visual_embeds", lambda all_: [factor * x for x in all_])

    decoder = scope.model.get_decoder()
    if hasattr(decoder, "_deepstack_process") and decoder in scope.modules.values():
        yield _mistake("deepstack-dropped", "the deepstack features left out", partial(apply, 0))
        yield _mistake("deepstack-doubled", "the deepstack features added twice", partial(apply, 2))
