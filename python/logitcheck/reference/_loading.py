"""The model and the candidates that a user names."""

from __future__ import annotations

import os
import runpy
from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers

from .. import remote
from .._errors import Error
from .._port_weights import warn_of_faults
from .._torch_loading import load_model
from ._mistake import Candidate

# Gives the model, for the attention that the golden names, if any.
Loader = Callable[[str], Any]


def loader(
    model: Any, device: str = "cpu", trust_remote_code: bool = False, weights: Sequence[str] = ()
) -> Loader:
    """For a hub id, a folder or a loaded model. The first two can take a port's `weights`."""
    if weights and isinstance(model, torch.nn.Module):
        raise Error("weights need the model as a hub id or a folder")

    def load(attention: str) -> Any:
        if isinstance(model, torch.nn.Module):
            for name, buffer in model.named_buffers():
                if name.endswith("inv_freq") and buffer.element_size() < 4:
                    raise Error(f"a cast has rounded {name}; give the dtype to from_pretrained")
            return model
        source = remote.fetch_model(os.fspath(model), weights=True)
        if not os.path.isfile(os.path.join(source, "config.json")):
            raise Error("it is no folder with a config.json")
        transformers.utils.logging.disable_progress_bar()
        # Other kernels need 16 bits and a GPU, and these two are all that can differ in float32.
        kernel = attention if attention in ("eager", "sdpa") else None
        paths = [remote.fetch(path) for path in weights]
        warn_of_faults(source, paths)
        return load_model(
            source, "float32", kernel, device, paths, trust_remote_code=trust_remote_code
        )

    return load


def read_candidates(path: str) -> list[Candidate]:
    """Runs a Python file, which lists its functions in CANDIDATES."""
    try:
        names = runpy.run_path(path)
    except Exception as error:
        raise Error(f"{path}: {type(error).__name__}: {error}") from error
    if "CANDIDATES" not in names:
        raise Error(f"{path} defines no CANDIDATES")
    return list(names["CANDIDATES"])
