"""Turns prompts and images into a model's inputs, as MaxText's generator does."""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import torch
import transformers

from .._dump import load
from .._errors import Error
from ._media import digest_of, read_image, read_video
from ._options import Options, lists_ids
from ._prompts import Prompt

_MAXTEXT_IMAGE = "<image>"
_PIXELS = ("pixel_values", "pixel_values_videos")
_BESIDE_PIXELS = ("image_grid_thw", "video_grid_thw", "second_per_grid_ts", "image_position_ids")
_LLAMA4_IMAGE_SIZE = (336, 336)  # MaxText's Llama 4 takes no other.


class Inputs(NamedTuple):
    tensors: dict[str, Any]
    metadata: dict[str, str]


def _settings(image_processor: Any) -> str:
    # The class tells the torchvision resize from Pillow's; the saved settings do not.
    settings = json.loads(image_processor.to_json_string())
    settings["class"] = type(image_processor).__name__
    return json.dumps(settings, sort_keys=True, separators=(",", ":"))


class Encoder:
    """A model's tokenizer, or its whole processor when a prompt has an image."""

    def __init__(self, source: str, options: Options, local: Mapping[str, str]) -> None:
        """`local` maps each file that the options name to its copy on this machine."""
        self._options, self._local = options, local
        has_images = any(prompt.image_paths for prompt in options.prompts)
        has_videos = any(prompt.video_paths for prompt in options.prompts)
        if options.tokens and not (has_images or has_videos):
            return
        loader: Any = (
            transformers.AutoProcessor if has_images or has_videos else transformers.AutoTokenizer
        )
        self.processor = loader.from_pretrained(
            source, revision=options.revision, trust_remote_code=options.trust_remote_code
        )
        self.tokenizer = getattr(self.processor, "tokenizer", self.processor)
        for kind, is_needed in (("image", has_images), ("video", has_videos)):
            if is_needed and not hasattr(self.processor, f"{kind}_processor"):
                raise Error(f"{options.model_id} takes no {kind}s: it has no {kind} processor")

    def encode(self, prompt: Prompt) -> Inputs:
        if prompt.image_paths or prompt.video_paths:
            inputs = self._with_media(prompt)
        else:
            inputs = Inputs({}, {"prompt": ""}) if self._options.tokens else self._text_only(prompt)
        if self._options.tokens:
            inputs = self._with_tokens(inputs, self._options.tokens)
        if self._options.pixels:
            inputs = self._with_pixels(inputs, self._options.pixels)
        if inputs.tensors["input_ids"].numel() == 0:
            raise Error(f"the prompt '{prompt.text}' has no tokens; is the tokenizer complete?")
        return inputs

    def _with_tokens(self, inputs: Inputs, given: str) -> Inputs:
        ids: Any = (
            [*map(int, given.split(","))]
            if lists_ids(given)
            else load(self._local[given]).get("tokens")
        )
        if ids is None or torch.tensor(ids).squeeze().ndim > 1:
            raise Error(f"{given} does not hold the tokens of one prompt")
        tensors = {
            name: tensor
            for name, tensor in inputs.tensors.items()
            if name != "attention_mask" and not name.endswith("token_type_ids")
        }
        metadata = {key: text for key, text in inputs.metadata.items() if key != "formatted_prompt"}
        tokens = torch.tensor(ids, dtype=torch.int64).reshape(1, -1)
        return Inputs(tensors | {"input_ids": tokens}, metadata | {"prompt": ""})

    def _with_pixels(self, inputs: Inputs, given: str) -> Inputs:
        dump = load(self._local[given])
        if not any(name in dump for name in _PIXELS):
            raise Error(f"{given} has no pixel_values")
        tensors = {
            name: torch.tensor(dump[name]) for name in (*_PIXELS, *_BESIDE_PIXELS) if name in dump
        }
        # These pixels may show anything, so nothing is said of where they came from.
        metadata = {
            key: text
            for key, text in inputs.metadata.items()
            if not key.startswith(("image_", "video_", "processor_"))
        }
        return Inputs(inputs.tensors | tensors, metadata)

    @staticmethod
    def _as_user_turn(owner: Any, content: object) -> str:
        if not owner.chat_template:
            raise Error("--apply-chat-template: this model has no chat template")
        messages = [{"role": "user", "content": content}]
        return str(owner.apply_chat_template(messages, tokenize=False, add_generation_prompt=True))

    def _text_only(self, prompt: Prompt) -> Inputs:
        text, metadata = prompt.text, {"prompt": prompt.text}
        if prompt.apply_chat_template:
            text = metadata["formatted_prompt"] = self._as_user_turn(self.tokenizer, text)
        # A template writes its own special tokens.
        tokens = self.tokenizer.encode(
            text, add_special_tokens=not prompt.apply_chat_template, return_tensors="pt"
        )
        return Inputs({"input_ids": tokens}, metadata)

    def _read_media(self, prompt: Prompt) -> dict[str, Any]:
        """As the processor's keywords."""
        media: dict[str, Any] = {}
        if prompt.image_paths:
            images = [
                read_image(self._local[path], self._options.exif) for path in prompt.image_paths
            ]
            is_llama4 = type(self.processor).__name__.startswith("Llama4")
            media["images"] = [[x.resize(_LLAMA4_IMAGE_SIZE) if is_llama4 else x for x in images]]
        if prompt.video_paths:
            sampler = self.processor.video_processor
            read = [read_video(self._local[path], sampler) for path in prompt.video_paths]
            media["videos"], media["video_metadata"] = map(list, zip(*read, strict=True))
            media["do_sample_frames"] = False
        return media

    def _with_placeholders(self, prompt: Prompt) -> str:
        """A prompt without a template, in which MaxText's placeholder stands for the model's."""
        text = prompt.text
        names = ("boi_token", "image_token")
        markers = [str(m) for name in names if (m := getattr(self.processor, name, None))]
        if prompt.image_paths and markers and not any(marker in text for marker in markers):
            if _MAXTEXT_IMAGE not in text:
                raise Error(
                    f"the prompt has no {markers[-1]}: add it, or use --apply-chat-template"
                )
            start, end = (
                getattr(self.processor, f"vision_{x}_token", "") for x in ("start", "end")
            )
            text = text.replace(_MAXTEXT_IMAGE, f"{start}{markers[0]}{end}")
        if prompt.video_paths and (marker := str(self.processor.video_token)) not in text:
            raise Error(f"the prompt has no {marker}: add it, or use --apply-chat-template")
        return text

    def _with_media(self, prompt: Prompt) -> Inputs:
        processor, media = self.processor, self._read_media(prompt)
        files = {"image": prompt.image_paths, "video": prompt.video_paths}
        if prompt.apply_chat_template:
            content = [{"type": kind} for kind, paths in files.items() for _ in paths]
            said = prompt.text.replace(_MAXTEXT_IMAGE, "") if prompt.image_paths else prompt.text
            text = self._as_user_turn(processor, [*content, {"type": "text", "text": said}])
            # MaxText lets the processor add special tokens again; its ports expect those ids.
            batch = processor(text=text, **media, return_tensors="pt")
        else:
            text = self._with_placeholders(prompt)
            batch = processor(text=text, **media, return_tensors="pt", add_special_tokens=False)
        metadata = {"prompt": prompt.text, "formatted_prompt": text}
        for kind, paths in files.items():
            if paths:
                metadata[f"{kind}_path"] = ",".join(paths)
                metadata[f"{kind}_sha256"] = ",".join(
                    digest_of(self._local[path]) for path in paths
                )
        used = processor.image_processor if prompt.image_paths else processor.video_processor
        metadata["processor_settings"] = _settings(used)
        if marker_ids := self._marker_ids(text, batch["input_ids"][0].tolist()):
            metadata["marker_token_ids"] = ",".join(map(str, marker_ids))
        return Inputs({k: v for k, v in batch.items() if isinstance(v, torch.Tensor)}, metadata)

    def _marker_ids(self, text: str, tokens: list[int]) -> list[int]:
        """The special tokens that the processor put around the image's placeholders."""
        written = set(self.tokenizer.encode(text))
        added = {token for name, token in self.tokenizer.get_added_vocab().items() if name.strip()}
        repeated = {token for token, following in pairwise(tokens) if token == following}
        return sorted(added.intersection(tokens) - written - repeated)
