"""The command line, checked before anything slow is imported or loaded."""

from __future__ import annotations

import argparse
import difflib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import NoReturn

from .._errors import Error
from .._locations import split_paths
from ._prompts import IMAGE_PROMPT, TEXT_PROMPTS, VIDEO_PROMPT, Prompt, read_prompts

_DTYPES = {
    "float32": ("f32", "fp32"),
    "bfloat16": ("bf16",),
    "float16": ("f16", "fp16"),
    "float64": ("f64", "fp64"),
}
_NARROW_TYPES = {
    "fp8": ("f8", "e4m3"),
    "nvfp4": ("fp4",),
    "int8": ("q8_0",),
    "float16": _DTYPES["float16"],
    "bfloat16": _DTYPES["bfloat16"],
}
_FORMATS = {"safetensors": (), "json": ("jsonl",), "pickle": ("pkl",)}
_TEXT_FLAGS = (
    "prompts prompts-file image-paths video-paths tokens pixels hf-model-path weights revision "
    "attn-implementation noise-floor gcs-bucket json"
)
_TRUTH = {"true": ("t", "yes", "y", "1"), "false": ("f", "no", "n", "0")}


@dataclass(frozen=True)
class Options:
    model_id: str
    hf_model_path: str | None = None
    revision: str | None = None
    dtype: str = "float32"
    trust_remote_code: bool = False
    attn_implementation: str | None = None
    device: str = "cpu"
    threads: int | None = None
    prompts: tuple[Prompt, ...] = ()
    decode_steps: int = 0
    tokens: str | None = None
    pixels: str | None = None
    exif: bool = False
    modules: str | bool = False  # as capture() takes them
    stores_hidden: bool = False
    noise_floor: str | None = None
    noise_floor_dtype: str = "bfloat16"
    output_path: str = ""
    output_format: str = "safetensors"
    gcs_bucket: str | None = None
    json: str | None = None
    weights: tuple[str, ...] = ()
    prompts_file: str | None = None
    # What the noise floor's run rounds to, and what this one does.
    floor_activation_type: str | None = None
    floor_cache_type: str | None = None
    activation_type: str | None = None
    cache_type: str | None = None


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(message)


def _look_up(word: str, table: Mapping[str, tuple[str, ...]]) -> str | None:
    return next((name for name, short in table.items() if word.lower() in (name, *short)), None)


def _choice(word: str, table: Mapping[str, tuple[str, ...]]) -> str:
    if name := _look_up(word, table):
        return name
    raise argparse.ArgumentTypeError(f"'{word}' is not one of {', '.join(table)}")


def _is_true(word: str) -> bool:
    return _choice(word, _TRUTH) == "true"


def _count(word: str) -> int:
    if not word.isdecimal():
        raise argparse.ArgumentTypeError(f"'{word}' is not a whole number of 0 or more")
    return int(word)


def _pattern(word: str) -> str:
    try:
        return re.compile(word).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"'{word}': {error}") from error


def _device(word: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", word):
        raise argparse.ArgumentTypeError(f"'{word}' is not auto, cpu or cuda[:N]")
    return word


def _make_parser() -> _Parser:
    """cli/help.c describes the flags."""
    parser = _Parser(prog="logitcheck golden", allow_abbrev=False)
    flag = parser.add_argument

    def choice(table: Mapping[str, tuple[str, ...]]) -> Callable[[str], str]:
        return lambda word: _choice(word, table)

    flag("--model-id", required=True)
    flag("--output-path", "-o", required=True)
    for name in _TEXT_FLAGS.split():
        flag(f"--{name}")
    for name in ("exif", "apply-chat-template", "trust-remote-code", "activations"):
        flag(f"--{name}", type=_is_true, nargs="?", const=True, default=False)
    flag("--hf-load-dtype", type=choice({**_DTYPES, "auto": ()}), default="float32")
    flag("--decode-steps", type=_count, default=0)
    flag("--modules", type=_pattern)
    flag("--store", choices=("logits", "hidden"), default="logits")
    flag("--output-format", type=choice(_FORMATS))
    flag("--noise-floor-dtype", type=choice(_DTYPES), default="bfloat16")
    flag("--noise-floor-activations", type=choice(_NARROW_TYPES))
    flag("--noise-floor-cache", type=choice(_NARROW_TYPES))
    flag("--threads", type=_count)
    flag("--device", type=_device, default="cpu")
    return parser


def _refuse_unknown_flags(parser: _Parser, words: list[str]) -> None:
    known = parser._option_string_actions
    for name in (word.partition("=")[0] for word in words):
        if re.fullmatch(r"--[\w-]+", name) and name not in known:
            near = difflib.get_close_matches(name, known, 1)
            hint = f"did you mean {near[0]}?" if near else "--help lists them"
            raise Error(f"unknown flag {name}; {hint}")


def lists_ids(tokens: str) -> bool:
    """Otherwise `--tokens` names a dump."""
    return re.fullmatch(r"\s*\d+(\s*,\s*\d+)*\s*", tokens) is not None


def _pair_prompts(args: argparse.Namespace) -> tuple[Prompt, ...]:
    media = {
        flag: [*map(split_paths, text.split(";"))] if text else []
        for flag, text in (("--image-paths", args.image_paths), ("--video-paths", args.video_paths))
    }
    count, chat = max(map(len, media.values())), args.apply_chat_template
    if args.tokens is not None and (args.prompts is not None or chat or count > 1):
        raise Error("--tokens is one whole prompt; it takes no --prompts and no template")
    if args.prompts is not None:
        texts = args.prompts.split(";")
    elif count:
        # Only the template knows the model's placeholders.
        texts, chat = [IMAGE_PROMPT if args.image_paths else VIDEO_PROMPT] * count, True
    elif args.tokens is not None:
        return (Prompt("", False),)
    else:
        return tuple(Prompt(text, chat, is_default=True) for text in TEXT_PROMPTS)
    for flag, entries in media.items():
        if entries and len(entries) != len(texts):
            raise Error(f"{flag} has {len(entries)} entries, but --prompts has {len(texts)}")
    images, videos = (entries or [()] * len(texts) for entries in media.values())
    prompts = tuple(map(Prompt, texts, [chat] * len(texts), images, videos))
    if Prompt("", chat) in prompts:
        raise Error("--prompts has an empty entry")
    return prompts


def _with_dashes(word: str) -> str:
    name, equals, value = word.partition("=")
    return name.replace("_", "-") + equals + value if re.fullmatch(r"--[\w-]+", name) else word


def parse(argv: list[str]) -> Options:
    parser, words = _make_parser(), [_with_dashes(word) for word in argv]
    _refuse_unknown_flags(parser, words)
    args = parser.parse_args(words)
    by_suffix = _look_up(PurePath(args.output_path).suffix[1:], _FORMATS)
    output_format = args.output_format or by_suffix or "safetensors"
    if (args.activations or args.modules) and output_format != "safetensors":
        raise Error("--activations needs safetensors output, which keeps their dtypes")
    if args.prompts_file and (args.prompts or args.image_paths or args.video_paths or args.tokens):
        raise Error("--prompts-file holds all prompts and their media; give no others")
    if (args.noise_floor_activations or args.noise_floor_cache) and not args.noise_floor:
        raise Error("--noise-floor-activations and --noise-floor-cache need --noise-floor")
    prompts = (
        read_prompts(args.prompts_file, args.apply_chat_template)
        if args.prompts_file
        else _pair_prompts(args)
    )
    if args.pixels and len(prompts) > 1:
        raise Error("--pixels needs one prompt, or --tokens")
    for path in (args.output_path if output_format == "safetensors" else None, args.noise_floor):
        if path is not None and not path.lower().endswith(".safetensors"):
            raise Error(f"{path}: safetensors output must end in .safetensors")
    return Options(
        model_id=args.model_id,
        hf_model_path=args.hf_model_path,
        revision=args.revision,
        dtype=args.hf_load_dtype,
        trust_remote_code=args.trust_remote_code,
        attn_implementation=args.attn_implementation,
        device=args.device,
        threads=args.threads,
        prompts=prompts,
        decode_steps=args.decode_steps,
        tokens=args.tokens,
        pixels=args.pixels,
        exif=args.exif,
        modules=args.modules or args.activations,
        stores_hidden=args.store == "hidden",
        noise_floor=args.noise_floor,
        noise_floor_dtype=args.noise_floor_dtype,
        output_path=args.output_path,
        output_format=output_format,
        gcs_bucket=args.gcs_bucket,
        json=args.json,
        weights=split_paths(args.weights) if args.weights else (),
        prompts_file=args.prompts_file,
        floor_activation_type=args.noise_floor_activations,
        floor_cache_type=args.noise_floor_cache,
    )
