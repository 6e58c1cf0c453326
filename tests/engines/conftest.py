import sys

import pytest
from engines import GGUF, TINY, llama


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return TINY["save_model"](tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def ggufs(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("gguf")
    GGUF["write_model"](tiny, folder / "f32.gguf")
    GGUF["write_model"](tiny, folder / "rope.gguf", rope_theta=2.5e6)
    GGUF["write_projector"](tiny, folder / "mmproj.gguf")
    for name in ("f32", "rope"):
        llama("quantize", folder / f"{name}.gguf", folder / f"{name}-Q4_0.gguf", "Q4_0")
    return folder


@pytest.fixture(autouse=True)
def own_cache_and_python(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LOGITCHECK_PYTHON", sys.executable)
    monkeypatch.setenv("LOGITCHECK_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))
