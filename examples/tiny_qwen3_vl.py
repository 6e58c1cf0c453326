"""A small random-weight Qwen3-VL with its tokenizer and processor, for use without a download.

Patching, M-RoPE and deepstack are the released model's. Its tokens are single bytes.

    python tiny_qwen3_vl.py FOLDER
"""

from __future__ import annotations

import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers.pre_tokenizers import ByteLevel

SPECIAL_TOKENS = ("im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad")
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n"
    "{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{% if part.type == 'image' %}"
    "<|vision_start|><|image_pad|><|vision_end|>{% else %}{{ part.text }}{% endif %}"
    "{% endfor %}{% endif %}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def _make_processor() -> transformers.Qwen3VLProcessor:
    vocabulary = {byte: index for index, byte in enumerate(sorted(ByteLevel.alphabet()))}
    tokenizer = transformers.Qwen2Tokenizer(vocab=vocabulary, merges=[])
    tokenizer.add_tokens([f"<|{name}|>" for name in SPECIAL_TOKENS], special_tokens=True)
    tokenizer.chat_template = CHAT_TEMPLATE
    images = transformers.Qwen2VLImageProcessor(
        patch_size=16,
        image_mean=[0.5, 0.5, 0.5],
        image_std=[0.5, 0.5, 0.5],
        size={"shortest_edge": 64 * 64, "longest_edge": 256 * 256},
    )
    videos = transformers.Qwen3VLVideoProcessor()
    return transformers.Qwen3VLProcessor(images, tokenizer, videos, chat_template=CHAT_TEMPLATE)


def save_model(folder: Path) -> Path:
    """Write the model in bfloat16, as released checkpoints are."""
    processor = _make_processor()
    token = processor.tokenizer.convert_tokens_to_ids
    config = transformers.Qwen3VLConfig(
        # Wider weights than the default 0.02, so that attention depends on position.
        text_config=dict(
            vocab_size=320,
            hidden_size=64,
            intermediate_size=128,
            num_hidden_layers=3,
            num_attention_heads=4,
            num_key_value_heads=2,
            head_dim=32,
            initializer_range=0.25,
            # Hugging Face interleaves the sections anyway, but vLLM has to be told.
            rope_parameters=dict(
                rope_type="default", rope_theta=5e6, mrope_section=[6, 5, 5], mrope_interleaved=True
            ),
        ),
        vision_config=dict(
            depth=2,
            hidden_size=32,
            intermediate_size=64,
            num_heads=2,
            out_hidden_size=64,
            num_position_embeddings=64,
            deepstack_visual_indexes=[0],
            initializer_range=0.1,
        ),
        vision_start_token_id=token("<|vision_start|>"),
        vision_end_token_id=token("<|vision_end|>"),
        image_token_id=token("<|image_pad|>"),
        video_token_id=token("<|video_pad|>"),
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = transformers.Qwen3VLForConditionalGeneration(config)
        torch.nn.init.normal_(model.lm_head.weight, std=0.4)
    model.bfloat16().save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def save_image(path: Path) -> Path:
    """Draw rings on two colour ramps, at a size that needs resizing and is not square."""
    y, x = np.mgrid[:210, :330]
    rings = 127 + 127 * np.cos(np.hypot(x - 120, y - 90) / 5)
    Image.fromarray(np.dstack([x * 0.75, y * 1.2, rings]).astype(np.uint8)).save(path)
    return path


if __name__ == "__main__":
    save_model(Path(sys.argv[1]))
