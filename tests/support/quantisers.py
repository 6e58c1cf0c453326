"""Checkpoints that the quantisers' own code writes, with the values that it decodes them to."""

import copy
import json
import shutil
import warnings
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

MODELOPT = {
    "modelopt-nvfp4": "NVFP4_DEFAULT_CFG",
    "modelopt-fp8": "FP8_DEFAULT_CFG",
    "modelopt-fp8-rows": "FP8_PER_CHANNEL_PER_TOKEN_CFG",
    "modelopt-fp8-blocks": "FP8_2D_BLOCKWISE_WEIGHT_ONLY_CFG",
    "modelopt-awq": "INT4_AWQ_CFG",
}
PRESETS = ("NVFP4A16", "MXFP4A16", "FP8_DYNAMIC", "FP8_BLOCK", "W4A16", "W4A16_ASYM", "W8A16")


def _linears(model):
    return {
        f"{name}.weight": module
        for name, module in model.named_modules()
        if isinstance(module, torch.nn.Linear) and name != "lm_head"
    }


def _modelopt(model, recipe, folder):
    import modelopt.torch.quantization as quantization
    from modelopt.torch.export import export_hf_checkpoint

    tokens = torch.randint(0, 300, (2, 32), generator=torch.Generator().manual_seed(0))
    quantization.quantize(model, getattr(quantization, recipe), lambda model: model(tokens))
    export_hf_checkpoint(model, export_dir=folder)


def _decode_modelopt(folder):
    from modelopt.torch.export.quant_utils import from_quantized_weight
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    stored, values = load_file(Path(folder, "model.safetensors")), {}
    for name, codes in stored.items():
        scale = stored.get(f"{name}_scale")
        if f"{name}_scale_2" in stored:
            shape = (len(codes), 2 * codes.shape[1])
            values[name] = NVFP4QTensor(shape, torch.float32, codes).dequantize(
                scale=scale, double_scale=stored[f"{name}_scale_2"], block_sizes={-1: 16}
            )
        elif scale is not None and scale.ndim == 0 and name.endswith(".weight"):
            values[name] = from_quantized_weight(codes, scale, "fp8", torch.float32)
    return values


def _compressed_tensors(model, preset, folder):
    from compressed_tensors import quantization
    from compressed_tensors.compressors import ModelCompressor
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    config = quantization.QuantizationConfig(config_groups={preset: ["Linear"]}, ignore=["lm_head"])
    quantization.apply_quantization_config(model, config)
    values = {}
    for name, module in _linears(model).items():
        settings, weight = module.quantization_scheme.weights, module.weight
        rows, columns = module.weight_scale.shape
        groups = weight.reshape(rows, len(weight) // rows, columns, -1)
        whole = None
        if hasattr(module, "weight_global_scale"):
            whole = generate_gparam(weight.min(), weight.max())
            module.weight_global_scale.copy_(whole)
        scale, zero = calculate_qparams(groups.amin((1, 3)), groups.amax((1, 3)), settings, whole)
        module.weight_scale.copy_(scale)
        if hasattr(module, "weight_zero_point"):
            module.weight_zero_point.copy_(zero)
        values[name] = quantization.fake_quantize(
            weight, module.weight_scale, zero, settings, global_scale=whole
        )
    compressor = ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    save_file(dict(model.state_dict()), Path(folder, "model.safetensors"))
    model.config.save_pretrained(folder)
    compressor.update_config(folder)
    return values


def quantise(model, scheme, folder):
    """Writes the checkpoint, and returns those decoded weights that its maker can give."""
    Path(folder).mkdir()
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if scheme not in MODELOPT:
            return _compressed_tensors(copy.deepcopy(model), scheme, folder)
        _modelopt(copy.deepcopy(model), MODELOPT[scheme], folder)
        return _decode_modelopt(folder)


def damaged(folder, change, **config):
    """A copy of a checkpoint, whose tensors `change` edits in place."""
    target = Path(shutil.copytree(folder, "damaged", dirs_exist_ok=True))
    tensors = {name: x.clone() for name, x in load_file(Path(folder, "model.safetensors")).items()}
    change(tensors)
    save_file({name: x.contiguous() for name, x in tensors.items()}, target / "model.safetensors")
    settings = json.loads((target / "config.json").read_text())
    (target / "config.json").write_text(json.dumps(settings | config))
    return target
