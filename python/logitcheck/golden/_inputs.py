"""Turns prompts and images into a model's inputs, as MaxText's generator does."""

from __future__ import annotations

import hashlib
import io
import json
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import transformers
from PIL import Image, UnidentifiedImageError

from .._errors import Error
from ._options import Options, Prompt

_LLAMA4_IMAGE_SIZE = (336, 336)  # MaxText's Llama 4 takes no other.


class Inputs(NamedTuple):
    tensors: dict[str, Any]
    metadata: dict[str, str]


def _read_image(path: str) -> tuple[Image.Image, str]:
    """Return the RGB image, with EXIF orientation ignored, and the file's SHA-256."""
    data = Path(path).read_bytes()
    try:
        return Image.open(io.BytesIO(data)).convert("RGB"), hashlib.sha256(data).hexdigest()
    except UnidentifiedImageError:
        raise Error(f"{path} is not an image") from None
    except OSError as error:
        raise Error(f"{path}: {error}") from error


def _settings(image_processor: Any) -> str:
    # The class tells the torchvision resize from Pillow's; the saved settings do not.
    settings = json.loads(image_processor.to_json_string())
    settings["class"] = type(image_processor).__name__
    return json.dumps(settings, sort_keys=True, separators=(",", ":"))


class Encoder:
    """A model's tokenizer, or its whole processor when a prompt has an image."""

    def __init__(self, source: str, options: Options) -> None:
        has_images = any(prompt.image_path for prompt in options.prompts)
        loader: Any = transformers.AutoProcessor if has_images else transformers.AutoTokenizer
        self._processor = loader.from_pretrained(
            source, revision=options.revision, trust_remote_code=options.trust_remote_code
        )
        self._tokenizer = getattr(self._processor, "tokenizer", self._processor)
        if has_images and not hasattr(self._processor, "image_processor"):
            raise Error(f"{options.model_id} takes no images: it has no image processor")

    def encode(self, prompt: Prompt, image_file: str | None) -> Inputs:
        """`image_file` is the local copy of the prompt's image."""
        inputs = self._with_image(prompt, image_file) if image_file else self._text_only(prompt)
        if inputs.tensors["input_ids"].numel() == 0:
            raise Error(f"the prompt '{prompt.text}' has no tokens; is the tokenizer complete?")
        return inputs

    @staticmethod
    def _as_user_turn(owner: Any, content: object) -> str:
        if not owner.chat_template:
            raise Error("--apply-chat-template: this model has no chat template")
        messages = [{"role": "user", "content": content}]
        return str(owner.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))

    def _text_only(self, prompt: Prompt) -> Inputs:
        text, metadata = prompt.text, {"prompt": prompt.text}
        if prompt.apply_chat_template:
            text = metadata["formatted_prompt"] = self._as_user_turn(self._tokenizer, text)
        # A template writes its own special tokens.
        tokens = self._tokenizer.encode(
            text, add_special_tokens=not prompt.apply_chat_template, return_tensors="pt"
        )
        return Inputs({"input_ids": tokens}, metadata)

    def _with_image(self, prompt: Prompt, image_file: str) -> Inputs:
        processor, text = self._processor, prompt.text
        image, digest = _read_image(image_file)
        if type(processor).__name__.startswith("Llama4"):
            image = image.resize(_LLAMA4_IMAGE_SIZE)
        markers = [m for n in ("image_token", "boi_token") if (m := getattr(processor, n, None))]
        if prompt.apply_chat_template:
            content = [{"type": "image"}, {"type": "text", "text": text}]
            text = self._as_user_turn(processor, content)
            # MaxText lets the processor add special tokens again; its ports expect those ids.
            batch = processor(text=text, images=image, return_tensors="pt")
        elif markers and not any(str(marker) in text for marker in markers):
            raise Error(f"the prompt has no {markers[0]}: add it, or use --apply-chat-template")
        else:
            batch = processor(
                text=text, images=image, return_tensors="pt", add_special_tokens=False
            )
        metadata = {
            "prompt": prompt.text,
            "formatted_prompt": text,
            "image_path": str(prompt.image_path),
            "image_sha256": digest,
            "processor_settings": _settings(processor.image_processor),
        }
        if marker_ids := self._marker_ids(text, batch["input_ids"][0].tolist()):
            metadata["marker_token_ids"] = ",".join(map(str, marker_ids))
        return Inputs(dict(batch), metadata)

    def _marker_ids(self, text: str, tokens: list[int]) -> list[int]:
        """The special tokens that the processor put around the image's placeholders."""
        written = set(self._tokenizer.encode(text))
        added = {token for name, token in self._tokenizer.get_added_vocab().items() if name.strip()}
        repeated = {token for token, following in pairwise(tokens) if token == following}
        return sorted(added.intersection(tokens) - written - repeated)
