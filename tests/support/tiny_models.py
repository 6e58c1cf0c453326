"""Hugging Face models with a few random weights, and their dumps."""

import copy
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from runpy import run_path
from tempfile import TemporaryDirectory

import torch
import transformers

import logitcheck

_code = run_path(str(Path(__file__).parents[2] / "bench/edited_code.py"))
Edit, edited = _code["Edit"], _code["edited"]

VOCAB, IMAGE, START, END = 320, 300, 301, 302
PROMPT, DECODED = 40, 6
TEXT = {
    "vocab_size": VOCAB,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.09,
    "tie_word_embeddings": False,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
VISION = {"hidden_size": 64, "intermediate_size": 96, "patch_size": 4, "initializer_range": 0.12}
EXPERTS = {"num_experts": 6, "num_experts_per_tok": 2, "moe_intermediate_size": 64}
MROPE = {"rope_theta": 5e6, "mrope_section": [6, 5, 5], "mrope_interleaved": True}
CONFIGS = {
    "llama": TEXT,
    "mistral": TEXT | {"sliding_window": 16},
    "phi3": TEXT,
    "gpt_neox": TEXT,
    "gemma3_text": TEXT
    | {
        "head_dim": 32,
        "sliding_window": 16,
        "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
        "query_pre_attn_scalar": 48,
    },
    "qwen2_moe": TEXT | EXPERTS | {"shared_expert_intermediate_size": 96},
    "qwen3_moe": TEXT | EXPERTS | {"num_experts": 32, "head_dim": 32},
    "gpt2": TEXT,
    "idefics3": {
        "text_config": TEXT | {"model_type": "llama"},
        "vision_config": VISION
        | {"image_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2},
        "image_token_id": IMAGE,
        "pad_token_id": 0,
        "initializer_range": 0.09,
    },
    "qwen3_vl": {
        "text_config": TEXT | {"head_dim": 32, "rope_parameters": MROPE},
        "vision_config": VISION
        | {
            "depth": 2,
            "num_heads": 2,
            "out_hidden_size": 128,
            "num_position_embeddings": 16,
            "deepstack_visual_indexes": [0],
        },
        "image_token_id": IMAGE,
        "video_token_id": 303,
        "vision_start_token_id": START,
        "vision_end_token_id": END,
    },
}


@cache
def reference(family, seed=0):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(family, **copy.deepcopy(CONFIGS[family]))
    has_vision = "vision_config" in CONFIGS[family]
    auto = (
        transformers.AutoModelForImageTextToText
        if has_vision
        else transformers.AutoModelForCausalLM
    )
    model = auto.from_config(config).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.copy_(weight.bfloat16())  # as checkpoints are
    return model


def prompt_of(family):
    random = torch.Generator().manual_seed(1)
    tokens = torch.randint(3, IMAGE, (1, PROMPT + DECODED), generator=random)

    def pixels(*shape):
        return torch.randint(0, 256, shape, generator=random) / 127.5 - 1

    if family == "idefics3":
        for first in range(9, 34, 5):
            tokens[0, first : first + 4] = IMAGE
        return tokens, {"pixel_values": pixels(1, 5, 3, 16, 16)}
    if family == "qwen3_vl":
        tokens[0, 9:23] = torch.tensor([START, *[IMAGE] * 12, END])
        return tokens, {
            "pixel_values": pixels(48, 96),
            "image_grid_thw": torch.tensor([[1, 6, 8]]),
            "mm_token_type_ids": (tokens[:, :PROMPT] == IMAGE).long(),
        }
    return tokens, {}


def run(family, *edits, dtype=torch.float32, change=None, pixels=None, padding=0, **options):
    """A prefill and some decoded tokens. `change` gets a copy of the model, `pixels` the pixels."""
    model = copy.deepcopy(reference(family))
    if change:
        change(model)
    for weight in model.parameters():
        weight.data = weight.data.to(dtype)
    tokens, media = prompt_of(family)
    if pixels:
        media["pixel_values"] = pixels(media["pixel_values"])
    tokens = torch.nn.functional.pad(tokens, (padding, 0), value=7)
    mask = (torch.arange(tokens.shape[1]) >= padding).long()[None]
    with ExitStack() as stack:
        for edit in edits:
            stack.enter_context(edited(edit))
        dump = stack.enter_context(logitcheck.capture(model, **options))
        first, cached = 0, None
        for end in range(padding + PROMPT, tokens.shape[1] + 1):
            inputs = {} if first else media
            if family != "qwen3_vl":
                positions = (mask.cumsum(1) - 1).clamp(min=0)[:, first:end]
                inputs |= {"position_ids": positions, "attention_mask": mask[:, :end]}
            output = model(tokens[:, first:end], **inputs, past_key_values=cached, use_cache=True)
            first, cached = end, output.past_key_values
    with TemporaryDirectory() as folder:
        dump.save(f"{folder}/dump.safetensors")
        return logitcheck.load(f"{folder}/dump.safetensors")


@cache
def golden(family):
    return run(family)


def only(dump, is_kept):
    """A copy with the tokens, the logits and the tensors whose names `is_kept` accepts."""
    kept = logitcheck.Dump()
    for name, tensor in dump.items():
        if name in ("tokens", "attention_mask", "logits") or is_kept(name):
            kept[name] = tensor
    kept.metadata.update({k: text for k, text in dump.metadata.items() if k != "order"})
    return kept


def replay(family, port, **options):
    return logitcheck.diagnose(golden(family), port, replay=reference(family), **options)
