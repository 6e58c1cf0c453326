"""Mistakes that any layer, norm or matrix may have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from torch import Tensor, nn

from ..._torch_modules import first_tensor, output_head
from .._edits import Edits
from .._mistake import Fit, Mistake, Scope, on_each, rows_of
from .._outputs import with_first_tensor
from .._parts import is_layer, is_mlp

_EPSILONS = ("variance_epsilon", "eps", "epsilon")

Change = Callable[[Edits, Any, float], None]


def _all_and_each(
    scope: Scope, modules: list[Any], cause: str, words: str, every: str, change: Change
) -> Iterator[Mistake]:
    """`words` has a `%s` for the modules, which `every` names together."""
    rows, apply = rows_of(every), on_each(modules, change)
    yield Mistake(cause, words % every, apply, rows=rows, is_unlikely=len(modules) > 1)
    for module in modules if len(modules) > 1 else ():
        apply = on_each([module], change)
        yield Mistake(cause, words % scope.path_of(module), apply, rows=rows, is_unlikely=True)


def _epsilon_name(module: nn.Module) -> str | None:
    is_norm = "Norm" in type(module).__name__
    return next((name for name in _EPSILONS if is_norm and getattr(module, name, None)), None)


def epsilon(scope: Scope) -> Iterator[Mistake]:
    def change(edits: Edits, module: Any, by: float) -> None:
        name = str(_epsilon_name(module))
        edits.set(module, name, max(getattr(module, name) + by, 0))

    for where, modules in scope.towers(_epsilon_name):
        own = getattr(modules[0], str(_epsilon_name(modules[0])))
        probes = (1e-5 - own if own < 5e-6 else 1e-6 - own, 1e-3)
        fit = Fit(probes, scale="linear", least_change=4e-7, lowest=-own)
        words = f"the norm's epsilon changed by {{}}{where}"
        yield Mistake(
            "norm-eps", words, on_each(modules, change), fit, is_small=True, rows=rows_of(where)
        )


def _hidden_input(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Tensor:
    return args[0] if args else kwargs["hidden_states"]


def skipped_layer(scope: Scope) -> Iterator[Mistake]:
    def run(forward: Any, *args: Any, **kwargs: Any) -> Any:
        given = _hidden_input(args, kwargs).clone()
        return with_first_tensor(forward(*args, **kwargs), given)

    for where, layers in scope.towers(is_layer):
        yield from _all_and_each(
            scope,
            layers,
            "layer-skipped",
            "%s skipped",
            f"the layer{where}",
            lambda edits, layer, _: edits.around(layer, run),
        )


def _branches(layer: nn.Module) -> list[nn.Module]:
    """The modules whose outputs join the stream: attention and the MLP, or their norms."""
    if hasattr(layer, "post_feedforward_layernorm"):
        names = ("post_attention_layernorm", "post_feedforward_layernorm")
        return [layer.get_submodule(name) for name in names]
    attention = [child for child in layer.children() if "Attention" in type(child).__name__]
    return attention[:1] + [child for child in layer.children() if is_mlp(child)][:1]


def dropped_residual(scope: Scope) -> Iterator[Mistake]:
    def run(lost: str, layer: nn.Module, forward: Any, *args: Any, **kwargs: Any) -> Any:
        given, seen = _hidden_input(args, kwargs).clone(), []

        def see(_module: nn.Module, _args: Any, output: Any) -> Any:
            seen.append(first_tensor(output))
            cancels = lost == "input" and len(seen) == 1
            return with_first_tensor(output, seen[0] - given) if cancels else output

        with Edits() as hooks:
            # A hook sees the port's tensor, where that has replaced the branch's own.
            for branch in _branches(layer):
                hooks.enter_context(branch.register_forward_hook(see))
            output = forward(*args, **kwargs)
        if lost == "input":
            return output
        return with_first_tensor(output, given + seen[1] if lost == "attention" else seen[1])

    def change(lost: str, edits: Edits, layer: nn.Module, _: float) -> None:
        edits.around(layer, partial(run, lost, layer))

    ways = {
        "attention": "the MLP's output added to the input of %s, without attention's",
        "stream": "no residual around the MLP of %s",
        "input": "no residual around the attention of %s",
    }
    for where, layers in scope.towers(lambda m: is_layer(m) and len(_branches(m)) == 2):
        for lost, words in ways.items():
            every = f"the layer{where}"
            yield from _all_and_each(
                scope, layers, "residual-dropped", words, every, partial(change, lost)
            )


def transposed_weight(scope: Scope) -> Iterator[Mistake]:
    def is_square(module: Any) -> bool:
        is_matrix = isinstance(module, nn.Linear) or type(module).__name__ == "Conv1D"
        return is_matrix and module.weight.shape[0] == module.weight.shape[1]

    def change(edits: Edits, module: Any, _: float) -> None:
        edits.set(module, "weight", nn.Parameter(module.weight.T, requires_grad=False))

    for where, modules in scope.towers(is_square):
        by_name = defaultdict(list)
        for module in modules:
            by_name[scope.path_of(module).rpartition(".")[2]].append(module)
        for name, alike in by_name.items():
            words = "the weight of %s transposed"
            yield from _all_and_each(scope, alike, "weight-transposed", words, name + where, change)


def tied_head(scope: Scope) -> Iterator[Mistake]:
    head: Any = output_head(scope.model)
    table = scope.model.get_input_embeddings().weight
    if head in scope.entered and head.weight is not table and head.weight.shape == table.shape:
        words = "the embedding table as the LM head"
        yield Mistake("head-tied", words, lambda edits, _: edits.set(head, "weight", table))
