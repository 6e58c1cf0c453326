"""The real llama.cpp that scripts/test.sh installs, and the small models that it loads."""

import json
import os
import runpy
import socket
import subprocess
import time
import urllib.request
from contextlib import contextmanager

import pytest
import torch
import transformers
from command import ROOT, output_of

LLAMA_CPP = ROOT / ".venv" / "llama.cpp"
TINY = runpy.run_path(str(ROOT / "examples" / "tiny_qwen3_vl.py"))
GGUF = runpy.run_path(str(ROOT / "examples" / "tiny_gguf.py"))

needs_llama_cpp = pytest.mark.skipif(not LLAMA_CPP.exists(), reason="llama.cpp is missing")


def llama(program, *arguments):
    return output_of(LLAMA_CPP / "bin" / f"llama-{program}", *map(str, arguments))


def save_llama(folder, width=64):
    """A random Llama with the small Qwen3-VL's tokenizer."""
    config = transformers.LlamaConfig(
        vocab_size=320,
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=1.6 / width**0.5,
    )
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).bfloat16().save_pretrained(folder)
    TINY["_make_processor"]().tokenizer.save_pretrained(folder)
    return transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)


def post(url, request):
    headers = {"Content-Type": "application/json"}
    with urllib.request.urlopen(
        urllib.request.Request(url, json.dumps(request).encode(), headers)
    ) as reply:
        return reply.read()


@contextmanager
def llama_server(model, *flags):
    """Yields its URL, on loopback."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    words = [
        LLAMA_CPP / "bin" / "llama-server",
        "-m",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    words += ["--offline", "-c", "2048", "-np", "1", "-t", "1", *flags]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, env=os.environ | {"OMP_NUM_THREADS": "1"}, **quiet) as server:
        try:
            while True:
                assert server.poll() is None
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                except OSError:
                    time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
