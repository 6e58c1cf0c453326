"""Converts a small Qwen3-VL or Llama to float32 GGUF files that llama.cpp loads.

    python tiny_gguf.py FOLDER MODEL.gguf [MMPROJ.gguf] [--rope-theta X]

llama.cpp's packages come without its converter. This one knows just enough for the examples.
"""

from __future__ import annotations

import argparse
import json
import re
from pathlib import Path
from typing import Any

import gguf
import transformers
from safetensors.torch import load_file

_VISION_NAMES = {
    r"blocks\.(\d+)\.attn\.qkv": r"v.blk.\1.attn_qkv",
    r"blocks\.(\d+)\.attn\.proj": r"v.blk.\1.attn_out",
    r"blocks\.(\d+)\.mlp\.linear_fc1": r"v.blk.\1.ffn_up",
    r"blocks\.(\d+)\.mlp\.linear_fc2": r"v.blk.\1.ffn_down",
    r"blocks\.(\d+)\.norm": r"v.blk.\1.ln",
    r"deepstack_merger_list\.(\d+)\.(?:linear_)?": r"v.deepstack.\1.",
    r"merger\.linear_fc1": "mm.0",
    r"merger\.linear_fc2": "mm.2",
    r"merger\.norm": "v.post_ln",
    r"patch_embed\.proj": "v.patch_embd",
    r"pos_embed": "v.position_embd",
}


def _read(folder: Path) -> tuple[Any, dict[str, Any]]:
    weights = load_file(folder / "model.safetensors")
    # This fills in what an older config.json leaves out.
    config = transformers.AutoConfig.from_pretrained(folder).to_dict()
    return config, {name: tensor.float().numpy() for name, tensor in weights.items()}


def _finish(writer: Any) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer: Any, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    special = {token["id"]: token["content"] for token in tokenizer["added_tokens"]}
    texts = {index: text for text, index in tokenizer["model"]["vocab"].items()} | special
    kinds = [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("qwen2")
    writer.add_token_list([texts.get(index, f"[PAD{index}]") for index in range(size)])
    writer.add_token_types(kinds)
    writer.add_token_merges(["\u0100 \u0100"])  # llama.cpp wants one; this joins two NULs
    writer.add_eos_token_id(min(special))


def write_model(folder: Path, path: Path, rope_theta: float | None = None) -> Path:
    """The language model. A `rope_theta` of one's own plants a fault."""
    config, weights = _read(folder)
    is_qwen = "text_config" in config
    text = config.get("text_config", config)
    writer = gguf.GGUFWriter(path, "qwen3vl" if is_qwen else "llama")
    writer.add_block_count(text["num_hidden_layers"])
    writer.add_context_length(text["max_position_embeddings"])
    writer.add_embedding_length(text["hidden_size"])
    writer.add_feed_forward_length(text["intermediate_size"])
    writer.add_head_count(text["num_attention_heads"])
    writer.add_head_count_kv(text["num_key_value_heads"])
    writer.add_key_length(text["head_dim"])
    writer.add_value_length(text["head_dim"])
    writer.add_layer_norm_rms_eps(text["rms_norm_eps"])
    writer.add_rope_freq_base(rope_theta or text["rope_parameters"]["rope_theta"])
    if is_qwen:
        writer.add_rope_dimension_sections([*text["rope_parameters"]["mrope_section"], 0])
        writer.add_num_deepstack_layers(len(config["vision_config"]["deepstack_visual_indexes"]))
    _add_tokenizer(writer, folder, text["vocab_size"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, text["num_hidden_layers"])
    for name, weight in weights.items():
        stored = weight
        if not is_qwen and name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp's Llama rotates neighbouring values, and Hugging Face's the two halves.
            halves = weight.reshape(-1, 2, text["head_dim"] // 2, weight.shape[1])
            stored = halves.swapaxes(1, 2).reshape(weight.shape)
        if ".visual." not in name:
            plain = name.replace("language_model.", "")
            writer.add_tensor(names.get_name(plain, try_suffixes=(".weight",)), stored)
    _finish(writer)
    return path


def write_projector(folder: Path, path: Path) -> Path:
    """Qwen3-VL's vision tower, for a model whose deepstack features come from its first layers."""
    config, weights = _read(folder)
    vision = config["vision_config"]
    writer = gguf.GGUFWriter(path, "clip")
    writer.add_clip_has_vision_encoder(True)
    writer.add_clip_projector_type("qwen3vl_merger")
    writer.add_vision_projection_dim(vision["out_hidden_size"])
    writer.add_vision_image_size(
        int(vision["num_position_embeddings"] ** 0.5) * vision["patch_size"]
    )
    writer.add_vision_patch_size(vision["patch_size"])
    writer.add_vision_embedding_length(vision["hidden_size"])
    writer.add_vision_feed_forward_length(vision["intermediate_size"])
    writer.add_vision_block_count(vision["depth"])
    writer.add_vision_head_count(vision["num_heads"])
    writer.add_vision_image_mean([0.5] * 3)
    writer.add_vision_image_std([0.5] * 3)
    writer.add_vision_use_gelu(True)
    writer.add_vision_spatial_merge_size(vision["spatial_merge_size"])
    writer.add_vision_attention_layernorm_eps(1e-6)
    deepstack = vision["deepstack_visual_indexes"]
    writer.add_vision_is_deepstack_layers([layer in deepstack for layer in range(vision["depth"])])
    for name, weight in weights.items():
        for pattern, replacement in _VISION_NAMES.items():
            renamed, count = re.subn(rf"^model\.visual\.{pattern}", replacement, name)
            if count and weight.ndim == 5:  # one kernel for each of the two frames
                writer.add_tensor(renamed, weight[:, :, 0].copy())
                writer.add_tensor(f"{renamed}.1", weight[:, :, 1].copy())
            elif count:
                writer.add_tensor(renamed, weight)
    _finish(writer)
    return path


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for name in ("folder", "model"):
        parser.add_argument(name, type=Path)
    parser.add_argument("projector", type=Path, nargs="?")
    parser.add_argument("--rope-theta", type=float, help="plants a fault")
    args = parser.parse_args()
    write_model(args.folder, args.model, args.rope_theta)
    if args.projector:
        write_projector(args.folder, args.projector)
