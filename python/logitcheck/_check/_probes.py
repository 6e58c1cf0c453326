"""The prompts of a check. Each is made to expose faults that the others hide."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from transformers import AutoImageProcessor

from .._errors import Error
from .._torch_modules import attention_window
from .._torch_running import extended
from ..golden._inputs import Encoder, Inputs
from ..golden._media import digest_of
from ..golden._options import Options
from ..golden._prompts import LONG_TEXT, Prompt
from . import _pictures

_PROSE = (
    "Bread rises because yeast turns sugar into gas, and the dough is elastic enough to hold it. "
    "A baker who is short of time can keep the bowl in a warm place, but a slow night in the cold "
    "gives more flavour. Salt should be weighed, not guessed: too little leaves the loaf dull, and "
    "too much holds the yeast back. When the crust sounds hollow, the loaf is done, though it goes "
    "on cooking for a while after it leaves the oven."
)
_QUESTION, _ANSWER = (
    "What is this?",
    "It shows rings and boxes of several colours on a soft ground.",
)
# Many kernels change at 32 rows, so one prompt is on each side of that.
_SHORT, _PREFILL, _DECODED, _DECODED_AFTER_PICTURE = 48, 16, 24, 8
_LONG, _PAST_WINDOW = 600, 80
LONGEST_WINDOW = 4096  # The logits of a longer prompt would take gigabytes.
TEXT_PROBES = (
    "short-text",
    "long-text",
    "chat",
    "token-by-token",
    "padded-batch",
    "flash-attention",
)
IMAGE_PROBES = ("exact-image", "wide-image", "transparent", "exif", "two-images")


@dataclass
class Variant:
    """One way of running the reference on a probe."""

    cases: list[Inputs]  # more than one is a batch
    reading: str | None = None
    image: str | None = None


@dataclass
class Probe:
    name: str
    variants: list[Variant]  # Hugging Face's own comes first
    images: Sequence[str] = ()  # as the engine gets them
    pictures: Sequence[Sequence[_pictures.Reading]] = field(default=(), repr=False)
    answer: list[int] = field(default_factory=list)  # decoded after the pictures

    @property
    def is_one_call(self) -> bool:
        return not self.images and "prefill_rows" not in self.variants[0].cases[0].metadata


def _with_decoded(inputs: Inputs, decoded: list[int]) -> Inputs:
    rows = {"prefill_rows": str(inputs.tensors["input_ids"].numel())}
    return Inputs(extended(inputs.tensors, decoded), inputs.metadata | rows)


class Maker:
    def __init__(self, model: Any, options: Options, folder: Path, has_pictures: bool) -> None:
        """`model` needs no weights."""
        self._model, self._folder, self._files = model, folder, dict[str, str]()
        prompt = Prompt("", True, ("any",) if has_pictures else ())
        self._options = Options(
            options.model_id, trust_remote_code=options.trust_remote_code, prompts=(prompt,)
        )
        self._encoder = Encoder(options.model_id, self._options, self._files)
        self._pillow_encoder: Encoder | None = None

    def _tokens(self, text: str, count: int, is_start: bool = True) -> list[int]:
        text = " ".join([text] * (1 + 8 * count // len(text)))
        tokens = self._encoder.tokenizer.encode(text, add_special_tokens=is_start, verbose=False)
        if len(tokens) < count:
            raise Error(f"{self._options.model_id}: its tokenizer is missing or incomplete")
        return list(tokens[:count])

    def _text(self, text: str, count: int) -> Inputs:
        return Inputs({"input_ids": torch.tensor([self._tokens(text, count)])}, {"prompt": ""})

    def _chat(self) -> Inputs:
        """Prose has no special tokens, and an export or an engine may treat those apart."""
        tokenizer = self._encoder.tokenizer
        tokens = self._tokens(_QUESTION, 2)
        if tokenizer.chat_template:
            turns = [("user", _QUESTION), ("assistant", _ANSWER), ("user", "How is bread made?")]
            messages = [{"role": role, "content": text} for role, text in turns]
            text = tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=True
            )
            tokens = tokenizer.encode(text, add_special_tokens=False)
        tokens += self._tokens(_PROSE, _SHORT, is_start=False)
        tokens += [] if tokenizer.eos_token_id is None else [tokenizer.eos_token_id]
        return Inputs({"input_ids": torch.tensor([tokens])}, {"prompt": ""})

    def text_probes(self) -> Iterator[Probe]:
        window = attention_window(self._model) or 0
        config = self._model.config.get_text_config()
        longest = max(_LONG, window + _PAST_WINDOW if window <= LONGEST_WINDOW else 0)
        longest = min(longest, getattr(config, "max_position_embeddings", None) or longest)
        decoded = self._tokens(_PROSE, _PREFILL + _DECODED)[_PREFILL:]
        flash = _with_decoded(self._text(LONG_TEXT, 2 * _SHORT), decoded)
        cases = [
            [self._text(_PROSE, _SHORT)],
            [self._text(LONG_TEXT, longest)],
            [self._chat()],
            [_with_decoded(self._text(_PROSE, _PREFILL), decoded)],
            [self._text(LONG_TEXT, _PREFILL), self._text(_PROSE, _PREFILL + _DECODED)],
            [Inputs(flash.tensors, flash.metadata | {"attention": "flash"})],
        ]
        for name, each in zip(TEXT_PROBES, cases, strict=True):
            yield Probe(name, [Variant(each)])

    def _encode(self, encoder: Encoder, paths: Sequence[str], probe: Probe) -> Inputs:
        self._files.update({path: path for path in paths})
        processor, text = encoder.processor, "<image>" * len(paths) + _QUESTION
        if processor.chat_template:
            content = [*({"type": "image"} for _ in paths), {"type": "text", "text": _QUESTION}]
            text = processor.apply_chat_template(
                [{"role": "user", "content": content}], tokenize=False, add_generation_prompt=True
            )
        inputs = encoder.encode(Prompt(text, False, tuple(paths)))
        digests = ",".join(map(digest_of, probe.images))
        facts = {"prompt": _QUESTION, "image_path": ",".join(probe.images), "image_sha256": digests}
        inputs = Inputs(inputs.tensors, inputs.metadata | facts)
        return _with_decoded(inputs, probe.answer) if probe.answer else inputs

    def _variants(self, probe: Probe, encoder: Encoder, words: str = "") -> Iterator[Variant]:
        for chosen in itertools.product(*probe.pictures):
            paths = [reading.path for reading in chosen]
            said = " and ".join(filter(None, [*(reading.words for reading in chosen), words]))
            image = paths[0] if len(paths) == 1 else None
            yield Variant([self._encode(encoder, paths, probe)], said or None, image)

    def _image_probe(self, name: str, paths: Sequence[Path | str]) -> Probe:
        images = [str(path) for path in paths]
        stems = (self._folder / f"{name}-{index}" for index in range(len(paths)))
        probe = Probe(name, [], images, [*map(_pictures.readings, images, stems)])
        probe.variants += self._variants(probe, self._encoder)
        return probe

    def image_probes(self, wanted: Sequence[str], own: Sequence[str]) -> Iterator[Probe]:
        size = _pictures.native_size(self._encoder.processor.image_processor)
        names = ("exact.png", "wide.png", "transparent.png", "exif.jpg", "second.png")
        exact, wide, transparent, exif, second = (self._folder / name for name in names)
        _pictures.draw(size, 0).save(exact, compress_level=1)
        _pictures.draw(_pictures.awkward_size(size), 1).save(wide, compress_level=1)
        _pictures.save_see_through(_pictures.draw(size, 2), transparent)
        _pictures.save_upside_down(_pictures.draw(size, 3), exif)
        _pictures.draw(size, 4).save(second, compress_level=1)
        files = ([exact], [wide], [transparent], [exif], [exact, second])
        for name, paths in zip(IMAGE_PROBES, files, strict=True):
            if name in wanted:
                yield self._image_probe(name, paths)
        for number, path in enumerate(own, start=1):
            yield self._image_probe(f"your-image-{number}", [path])

    def add_pillow_variants(self, probe: Probe) -> None:
        """For an engine that hides its pixels, where the other backend gives other ones."""
        if self._pillow_encoder is None:
            source = self._options.model_id
            self._pillow_encoder = Encoder(source, self._options, self._files)
            self._pillow_encoder.processor.image_processor = AutoImageProcessor.from_pretrained(
                source, backend="pil", trust_remote_code=self._options.trust_remote_code
            )
        others = list(self._variants(probe, self._pillow_encoder, "resizes as Pillow does"))
        for usual, other in zip(list(probe.variants), others, strict=True):
            pixels = [each.cases[0].tensors["pixel_values"] for each in (usual, other)]
            if pixels[0].shape != pixels[1].shape or not torch.allclose(*pixels, atol=1e-5):
                probe.variants.append(other)

    def add_answer(self, probe: Probe) -> None:
        """Decoding after a picture needs the offset that it gave the positions."""
        probe.answer = self._tokens(_ANSWER, _DECODED_AFTER_PICTURE, is_start=False)
        for variant in probe.variants:
            variant.cases = [_with_decoded(variant.cases[0], probe.answer)]
