"""Writes the fuzz seeds, as seeds/TARGET/FORMAT/FILE, with the libraries that users have.

Python 2.7 wrote dump/pickle/python2.pkl, so this script leaves it alone.
"""

import json
import pickle
import struct
from pathlib import Path

import gguf
import numpy as np
import onnx
import torch
import yaml
from PIL import Image
from polygraphy.comparator import RunResults
from polygraphy.json import save_json
from safetensors.torch import save_file
from tokenizers import Tokenizer, decoders, models
from transformers import BatchFeature, DynamicCache
from transformers.generation.utils import GenerateDecoderOnlyOutput

SEEDS = Path(__file__).parent / "seeds"
LOGITS = np.linspace(-3, 3, 12, dtype=np.float32).reshape(3, 4)
TOKENS = np.array([1, 0, 3])


def seed(name: str) -> Path:
    path = SEEDS / name
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def write_torch() -> None:
    logits = torch.from_numpy(LOGITS)
    dtypes = (torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.int64, torch.bool)
    tensors = {f"t{i}": logits.to(dtype) for i, dtype in enumerate(dtypes)}
    save_file(tensors, seed("dump/safetensors/dtypes.safetensors"), {"prompt": "é"})
    edges = {"scalar": torch.tensor(1.0), "empty": torch.zeros(0, 2)}
    save_file(edges, seed("dump/safetensors/edges.safetensors"))
    torch.save(logits.bfloat16(), seed("dump/pt/bare.pt"))
    views = {"view": logits.T[1:, ::2], "layer": {"weight": torch.nn.Parameter(logits)}}
    torch.save(views, seed("dump/pt/nested.pt"))
    torch.save(views, seed("dump/pt/legacy.pt"), _use_new_zipfile_serialization=False)
    torch.save(torch.nn.ParameterDict({"w": logits}).state_dict(), seed("dump/pt/state.pt"))


def write_numpy() -> None:
    np.save(seed("dump/npy/plain.npy"), LOGITS)
    np.save(seed("dump/npy/fortran.npy"), np.asfortranarray(LOGITS.astype(">f8")))
    np.savez(seed("dump/npz/stored.npz"), logits=LOGITS, tokens=TOKENS)
    np.savez_compressed(seed("dump/npz/deflated.npz"), logits=LOGITS.T, tokens=TOKENS)
    records = [{"prompt": "hi", "tokens": TOKENS, "logits": LOGITS}]
    for protocol in range(2, 6):
        seed(f"dump/pickle/protocol{protocol}.pkl").write_bytes(pickle.dumps(records, protocol))


def write_json() -> None:
    record = {"prompt": "é\n", "tokens": TOKENS.tolist(), "logits": LOGITS.tolist()}
    odd = {"logits": [[float("nan"), float("-inf"), 1e-40]], "more": {"a": None}}
    seed("dump/json/lines.jsonl").write_text(f"{json.dumps(record)}\n{json.dumps(odd)}\n")
    seed("dump/json/pretty.json").write_text(json.dumps(record, indent=1), encoding="utf-8-sig")


def write_vllm_replies() -> None:
    entries = [
        None,
        {"0": {"logprob": -0.5, "rank": 1, "decoded_token": '"}'}, "2": {"logprob": -9999.0}},
        {"3": {"logprob": None}},
    ]
    prompt = {"prompt_logprobs": entries, "prompt_token_ids": TOKENS.tolist()}
    chat = {"object": "chat.completion", "choices": [{"index": 0}], **prompt}
    completions = {"choices": [{"logprobs": {"tokens": ["a"]}, **prompt}, prompt]}
    batch = {"custom_id": "1", "response": {"body": chat}, "error": None}
    seed("dump/vllm/chat.json").write_text(json.dumps([chat], indent=1), encoding="utf-8-sig")
    seed("dump/vllm/lines.jsonl").write_text(f"{json.dumps(completions)}\n{json.dumps(batch)}\n")
    seed("dump/vllm/error.json").write_text(json.dumps({"error": {"message": "too long"}}))


def write_other_replies() -> None:
    top = [{"id": 2, "token": "a", "logprob": -0.5}, {"id": 0, "logprob": -1.5}]
    entries = [{"id": 2, "logprob": -0.5, "top_logprobs": top}]
    triples = [[None, 1, None], [-1.5, 0, None], [-2.0, 3, "b"]]
    scores = {"input_token_logprobs": triples, "input_top_logprobs": [None, [[-1, 2]], [[-1, 3]]]}
    scores |= {"output_token_logprobs": triples[2:], "output_token_ids_logprobs": [triples[1:]]}
    generated = {
        "prompt_token_ids": [1],
        "token_ids": [3],
        "logprobs": {"top_logprobs": [{"token_id:3": -1}]},
    }
    replies = {
        "llama": {"tokens": [1, 2], "tokens_evaluated": 3, "completion_probabilities": entries},
        "sglang": {"output_ids": [3], "meta_info": {"prompt_tokens": 3, **scores}},
        "trtllm": {"choices": [{"context_logits": LOGITS.tolist()}]},
        "generated": {"choices": [generated] * 2, "usage": {"prompt_tokens": 1}},
    }
    for name, reply in replies.items():
        seed(f"dump/vllm/{name}.json").write_text(json.dumps(reply))


def write_engine_files() -> None:
    results = RunResults()
    results.add([{"logits": LOGITS, "x": torch.ones(2)}], runner_name="trt-runner-N0")
    results.add([{"logits": LOGITS.T}], runner_name="trt-runner-N1")
    results.save(str(seed("dump/polygraphy/results.json")))
    save_json([{"input_ids": TOKENS}], str(seed("dump/polygraphy/inputs.json")))
    onnx.save_tensor(onnx.numpy_helper.from_array(LOGITS, "x"), seed("dump/onnx/raw.pb"))
    listed = onnx.helper.make_tensor("x", onnx.TensorProto.INT16, [3], [1, -2, 300])
    onnx.save_tensor(listed, seed("dump/onnx/list.pb"))
    writer = gguf.GGUFWriter(seed("dump/gguf/blocks.gguf"), "test")
    writer.add_array("nested", [["a"], ["b"]])
    writer.add_tensor("plain", LOGITS)
    for kind in (gguf.GGMLQuantizationType[name] for name in ("Q4_0", "Q5_K", "Q6_K", "NVFP4")):
        block = np.arange(gguf.GGML_QUANT_SIZES[kind][1], dtype=np.uint8)
        writer.add_tensor(kind.name, block[None], raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    steps = tuple(torch.from_numpy(LOGITS[:2, None]))
    output = GenerateDecoderOnlyOutput(
        torch.ones(1, 4).long(), logits=steps, past_key_values=DynamicCache()
    )
    torch.save([output, BatchFeature({"x": torch.ones(1)})], seed("dump/pt/transformers.pt"))


def write_kl_base() -> None:
    """llama.cpp has no Python writer, so this follows its layout."""
    context, vocabulary, chunks = 6, 5, 2
    header = b"_logits_" + struct.pack("<3i", context, vocabulary, chunks)
    tokens = (np.arange(context * chunks) % vocabulary).astype("<i4").tobytes()
    row = struct.pack("<2f6H", 16 / 65535, -16.5, 0, 100, 65535, 60000, 5, 0)
    rows = row * chunks * (context - 1 - context // 2)
    seed("dump/kl_base/two_chunks.kld").write_bytes(header + tokens + rows)


def write_images() -> None:
    image = Image.fromarray((np.arange(9 * 11 * 3) % 251).astype(np.uint8).reshape(9, 11, 3))
    exif = Image.Exif()
    exif[0x0112] = 6  # the orientation
    for mode in ("RGB", "RGBA", "1", "LA"):
        image.convert(mode).save(seed(f"image/png/{mode.lower()}.png"), exif=exif)
    image.quantize(4).save(seed("image/png/palette.png"), transparency=0)
    for mode in ("RGB", "L", "CMYK"):
        path = seed(f"image/jpeg/{mode.lower()}.jpg")
        image.convert(mode).save(path, exif=exif, optimize=True, progressive=mode == "L")
    image.save(seed("image/webp/lossy.webp"), exif=exif)
    image.convert("RGBA").save(seed("image/webp/lossless.webp"), lossless=True)
    image.save(seed("image/webp/animated.webp"), save_all=True, append_images=[image.rotate(90)])


def write_tokenizers() -> None:
    pairs = Tokenizer(models.BPE({"a": 0, "Ġ": 1, "Ġa": 2}, [("Ġ", "a")]))
    pairs.decoder = decoders.ByteLevel()
    pairs.add_special_tokens(["<end>"])
    pairs.save(str(seed("tokenizer/json/bpe.json")), pretty=False)
    pieces = Tokenizer(models.Unigram([("<unk>", 0), ("▁a", -1), ("<0x0A>", -2)], 0, True))
    pieces.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    pieces.save(str(seed("tokenizer/json/unigram.json")), pretty=False)


def write_models() -> None:
    colours = {"image_mean": [0.5] * 3, "image_std": [0.5] * 3, "resample": 3}
    qwen = {"patch_size": 16, "merge_size": 2, "temporal_patch_size": 2, **colours}
    area = {"size": {"shortest_edge": 4096, "longest_edge": 65536}}
    folders = {
        "qwen3_vl": [{"vision_config": {"spatial_merge_size": 2}}, qwen | area, qwen | {"fps": 2}],
        "qwen2_5_vl": [{"image_token_id": 7}, qwen | {"min_pixels": 3136, "max_pixels": 9999}],
        "gemma3": [{"mm_tokens_per_image": 4}, colours | {"size": {"height": 8, "width": 8}}],
        "gemma4": [{"boi_token_id": 5}, {}, {}, {"image_processor": {"max_soft_tokens": 70}}],
    }
    for model_type, (config, *others) in folders.items():
        files = [{"model_type": model_type, **config}, *others]
        seed(f"model/folder/{model_type}").write_text("\0".join(map(json.dumps, files)))


def write_rules() -> None:
    rules = {
        "default": {"atol": 1e-4, "rtol": 0.01, "max_error_ratio": 0.005},
        "rules": {
            "*.kv": {"rule": "ulp", "max_ulp": 2, "valid_rows": 3, "axis": -1},
            "q?": {"rule": "int8-lsb"},
            "ids": {"rule": "top-k", "scores": "scores"},
            "out*": {"rule": "relative", "threshold": 0.01, "cap": 10},
        },
        "rename": {"layers.*.w*": "model.*.weight*"},
        "ignore": ["*.inv_freq"],
    }
    for name, is_flow in (("block", False), ("flow", True)):
        seed(f"rules/yaml/{name}.yaml").write_text(yaml.dump(rules, default_flow_style=is_flow))


def write_integer_lists() -> None:
    seed("integer_list/text/commas").write_text("1,2,151655")
    seed("integer_list/text/brackets").write_text("[0, -1,\n 9223372036854775807]\n")


if __name__ == "__main__":
    write_torch()
    write_numpy()
    write_json()
    write_vllm_replies()
    write_other_replies()
    write_engine_files()
    write_kl_base()
    write_images()
    write_tokenizers()
    write_models()
    write_rules()
    write_integer_lists()
