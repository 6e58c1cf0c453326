"""What an engine is given, and what it has to do."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_VISION = re.compile(r"visual|vision|connector|projector")


class Unsupported(Exception):
    """The engine cannot take this prompt, for the reason given. It is then listed as untested."""


@dataclass(frozen=True)
class Settings:
    argument: str  # what follows the colon in --engine
    model: str  # the reference, as a hub id or a folder
    longest: int  # the most tokens in any prompt
    precision: str | None = None  # the user's
    threads: int = 0
    timeout: float = 900
    llama_cpp: str | None = None
    trust_remote_code: bool = False


@dataclass(frozen=True)
class Prompt:
    tokens: NDArray[np.int64]  # with the pictures' placeholders expanded
    prefill: int  # the tokens from here on are to be fed one at a time, through the cache
    images: Sequence[str]  # files
    inputs: Mapping[str, NDArray[Any]]  # the reference's grids and the like; see `preprocesses`
    metadata: Mapping[str, str]  # the golden's

    @property
    def modules(self) -> list[str]:
        """The reference's, whose outputs an engine may return under these names."""
        return [name for name in self.metadata.get("order", "").split(",") if name]

    @property
    def processor_settings(self) -> dict[str, Any]:
        return dict(json.loads(self.metadata.get("processor_settings", "{}")))

    @property
    def wants_flash_attention(self) -> bool:
        return self.metadata.get("attention") == "flash"

    def module(self, is_vision: bool, ending: str) -> str | None:
        """The first in that tower whose path ends in this pattern."""
        pattern = re.compile(rf"(^|\.)({ending})$")
        fitting = (name for name in self.modules if pattern.search(name))
        return next((name for name in fitting if in_vision_tower(name) == is_vision), None)


def in_vision_tower(path: str) -> bool:
    return _VISION.search(path) is not None


def left_padded(prompts: Sequence[Prompt]) -> tuple[NDArray[np.int64], ...]:
    """The tokens, the mask and the positions of a batch."""
    lengths = np.array([len(prompt.tokens) for prompt in prompts])
    positions = np.arange(lengths.max()) - (lengths.max() - lengths)[:, None]
    tokens = np.zeros_like(positions)
    tokens[positions >= 0] = np.concatenate([prompt.tokens for prompt in prompts])
    return tokens, (positions >= 0).astype(np.int64), positions.clip(0)


class Engine:
    """Subclass it, and write `run`."""

    name = "your port"
    version = "(no version)"
    precision = "float32"  # the coarsest type that it computes in: also bfloat16 or float16
    activation_type: str | None = None  # int8, fp8 or nvfp4, if it may quantise activations
    takes_images = True
    preprocesses = True  # it reads `images`; otherwise `inputs` has the reference's pixel_values
    decodes = False  # it heeds `prefill`
    has_flash_attention = False  # which only a prompt that wants it is given
    untested: Sequence[str] = ()  # what else it cannot show

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.precision = settings.precision or self.precision

    @staticmethod
    def weights(argument: str) -> list[str]:
        """The checkpoints that it will load, if they are its own. It must import no engine."""
        return []

    def run(self, prompt: Prompt) -> Mapping[str, Any]:
        """`logits`, with a row for each token. It may add `pixel_values`, `position_ids`, the
        `tokens` that it really ran, and modules' outputs. Strings become metadata."""
        raise NotImplementedError(f"{type(self).__name__} has no run()")

    def run_batch(self, prompts: Sequence[Prompt]) -> Any:
        """Text prompts of several lengths at once: a list of dumps, or one capture."""
        raise Unsupported("it takes no batch")
