"""Runs the reference model on each prompt."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from inspect import signature
from itertools import chain, takewhile, zip_longest
from pathlib import Path
from typing import Any

import torch

from .._capture import capture
from .._errors import Error
from .._progress import progress
from .._rounding import rounding
from .._text import valid
from .._torch_modules import attention_window, output_head, vision_token_ids
from .._torch_running import extended, forget_last_prompt, prefill_and_decode
from . import _model
from ._inputs import Encoder, Inputs
from ._options import Options
from ._prompts import Prompt
from ._spool import Case

_PROMPTS_ENCODED_EARLY = 8
_ROWS_PAST_WINDOW = 64
_LONGEST_WINDOW = 4096  # The logits of a longer prompt would take gigabytes.


@contextmanager
def _running_in(model: torch.nn.Module, dtype: str) -> Iterator[None]:
    """Watch the hidden states reach the head. Logits prove nothing: many models widen them."""

    def check(_head: torch.nn.Module, args: tuple[Any, ...], output: torch.Tensor) -> None:
        for tensor in (args[0], output):
            if (seen := _model.dtype_name(tensor.dtype)) != dtype:
                raise Error(f"the model ran in {seen}, not in {dtype}")

    with (output_head(model) or torch.nn.Identity()).register_forward_hook(check):
        yield


@contextmanager
def _keeping_hidden_states(model: torch.nn.Module) -> Iterator[list[torch.Tensor]]:
    """Collect what reaches the head, and let only the last row through: logits never exist."""
    head, kept = output_head(model), []
    if head is None:
        raise Error("--store hidden: this model's LM head was not found")

    def keep(_head: torch.nn.Module, args: tuple[Any, ...]) -> tuple[Any, ...]:
        kept.append(args[0][0].cpu())
        return (args[0][:, -1:], *args[1:])

    with head.register_forward_pre_hook(keep):
        yield kept


def _relative_error(got: torch.Tensor, want: torch.Tensor) -> float:
    got, want = (rows.cpu().double().nan_to_num(neginf=0) for rows in (got, want))
    return float((got - want).norm() / want.norm().clamp(min=1e-30))


def _check_decoding(model: Any, inputs: Inputs, options: Options, saved: dict[str, Any]) -> None:
    """A cache must not change the rows. If it does, the golden would accuse every right port."""
    prompt_rows = inputs.tensors["input_ids"].numel()
    # A prefill would take a decoded vision token for a picture's, so the check ends before it.
    vision_ids = {int(text) for text in (vision_token_ids(model) or "-1").split(",")}
    decoded = [*takewhile(lambda t: t not in vision_ids, saved["tokens"][prompt_rows:].tolist())]
    if not decoded:
        return
    tensors = {k: v.to(model.device) for k, v in extended(inputs.tensors, decoded).items()}
    forget_last_prompt(model)
    with (
        torch.no_grad(),
        _keeping_hidden_states(model) if options.stores_hidden else nullcontext(None) as hidden,
    ):
        logits = model(**tensors, use_cache=False).logits
    want = (hidden[0] if hidden else logits[0])[prompt_rows - 1 :]
    got = saved["hidden_states" if hidden else "logits"][prompt_rows - 1 :][: len(want)]
    # Half the type's digits are far more than rounding costs. In a model that is not causal, or
    # whose rotation depends on the length, the prompt's own last row moves too, and shows how far.
    epsilon = max(torch.finfo(t).eps for t in (getattr(torch, options.dtype), torch.float32))
    limit = max(3 * epsilon**0.5, 10 * _relative_error(got[0], want[0]))
    if not (error := _relative_error(got[1:], want[1:])) < limit:
        raise Error(
            f"--decode-steps: the decoded rows differ from one prefill of the same tokens by "
            f"{error:.2g} of their size, over the limit of {limit:.2g}; "
            "try another version of transformers, or leave the flag out"
        )


def run(model: Any, inputs: Inputs, options: Options, followed: Sequence[int] | None) -> Case:
    prompt_rows, steps = inputs.tensors["input_ids"].numel(), options.decode_steps
    table_rows = getattr(model.config, "n_positions", None)
    if table_rows and prompt_rows + steps > table_rows:
        raise Error(f"{prompt_rows + steps} tokens exceed the model's {table_rows} positions")
    forget_last_prompt(model)
    with (
        torch.no_grad(),
        _running_in(model, options.dtype),
        _keeping_hidden_states(model) if options.stores_hidden else nullcontext(None) as hidden,
        capture(model, modules=options.modules) as dump,
        rounding(model, options.activation_type, options.cache_type),
    ):
        prefill_and_decode(
            model, inputs.tensors, steps, followed, bool(steps or options.cache_type)
        )

    tensors = dict(dump)
    if hidden is not None:
        del tensors["logits"]
        tensors["hidden_states"] = torch.cat(hidden)
    for name, tensor in inputs.tensors.items():
        if name.endswith("token_type_ids"):
            tensors[name] = torch.nn.functional.pad(tensor[0], (0, steps))  # 0 is text.
        elif name != "input_ids":
            tensors.setdefault(name, tensor)
    if steps and not (options.activation_type or options.cache_type):
        _check_decoding(model, inputs, options, tensors)
    return Case(tensors, inputs.metadata | dump.metadata)


def past_the_window(model: Any, encoder: Encoder, long: Prompt, inputs: Inputs) -> list[Inputs]:
    """A wrong window shows only in a prompt that is longer, so there may be one more."""
    window, length = attention_window(model) or 0, inputs.tensors["input_ids"].numel()
    if window + _ROWS_PAST_WINDOW <= length or window > _LONGEST_WINDOW:
        return []
    copies = (window + _ROWS_PAST_WINDOW) // (length - _ROWS_PAST_WINDOW) + 1
    return [encoder.encode(replace(long, text=" ".join([long.text] * copies)))]


def with_token_types(model: Any, inputs: Inputs) -> Inputs:
    """What a processor would have said of given tokens: 1 for an image's, and 2 for a video's."""
    tokens, names = inputs.tensors["input_ids"], signature(model.forward).parameters
    ids = vision_token_ids(model)
    name = next((name for name in ("mm_token_type_ids", "token_type_ids") if name in names), None)
    if not ids or not name or not any(key.startswith("pixel_values") for key in inputs.tensors):
        return inputs
    image, video = map(int, ids.split(",")[2:])
    kinds = torch.where(tokens == image, 1, 2 * (tokens == video))
    return Inputs(inputs.tensors | {name: kinds}, inputs.metadata)


def generate(
    options: Options, local: dict[str, str], followed: Sequence[Sequence[int]] = ()
) -> Iterator[Case]:
    """`local` maps each remote input to its copy on this machine. `followed` are the tokens of an
    earlier run."""
    weights = options.hf_model_path or options.model_id
    weights = local.get(weights, weights)
    has_tokenizer = Path(weights, "tokenizer_config.json").exists()
    source = weights if has_tokenizer else local.get(options.model_id, options.model_id)
    encoder = Encoder(source, options, local)
    # A bad prompt or image should not wait for the weights.
    early = [encoder.encode(prompt) for prompt in options.prompts[:_PROMPTS_ENCODED_EARLY]]
    model = _model.load(weights, options, [local[path] for path in options.weights])
    options = replace(options, dtype=_model.loaded_dtype(model))
    if options.prompts[-1].is_default:
        early += past_the_window(model, encoder, options.prompts[-1], early[-1])
    if options.tokens:
        early = [with_token_types(model, inputs) for inputs in early]
    later = options.prompts[_PROMPTS_ENCODED_EARLY:]
    provenance = _model.provenance(model, weights, options)
    encoded = chain(early, map(encoder.encode, later))
    with progress("golden", "prompts", len(early) + len(later)) as bar:
        for inputs, tokens in zip_longest(encoded, followed):
            tensors, metadata = run(model, inputs, options, tokens)
            yield Case(tensors, {key: valid(text) for key, text in (metadata | provenance).items()})
            bar.update()
