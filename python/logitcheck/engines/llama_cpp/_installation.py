"""Finds the user's llama.cpp, and builds the adapter for it once."""

from __future__ import annotations

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from ... import remote
from ..._errors import Error

_HOW_TO_INSTALL = "install it with `conda install -c conda-forge llama.cpp`, or build it"
_HEADERS = ("llama.h", "ggml.h", "mtmd.h", "mtmd-helper.h")
_LIBRARIES = ("llama", "mtmd", "ggml", "ggml-base")
# From a prefix, or from a build folder inside the sources.
_HEADER_FOLDERS = ("include", "../include", "../ggml/include", "../tools/mtmd")


class Installation:
    def __init__(self, folder: str | None) -> None:
        if folder:
            root = Path(folder).resolve()
            self.root = root / "build" if (root / "build/bin").is_dir() else root
        elif program := shutil.which("llama-cli"):
            self.root = Path(program).resolve().parents[1]
        else:
            raise Error(f"llama-cli is not on the PATH: {_HOW_TO_INSTALL}, and see --llama-cpp")
        self._headers = [self._find(name, _HEADER_FOLDERS) for name in _HEADERS]
        self._libraries = [self._find(f"lib{x}.so", ("lib", "lib64", "bin")) for x in _LIBRARIES]

    def _find(self, name: str, folders: tuple[str, ...]) -> Path:
        for folder in folders:
            if (path := self.root / folder / name).is_file():
                return path
        raise Error(f"the llama.cpp in {self.root} has no {name}: {_HOW_TO_INSTALL}")

    @property
    def version(self) -> str:
        # conda's builds all call themselves version 1.
        for record in self.root.glob("conda-meta/llama.cpp-*.json"):
            return record.name.split("-")[1]
        program = self.root / "bin/llama-cli"
        if not program.exists():
            return "(no version)"
        said = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
        match = re.search(r"version: (\S+)", said.stdout + said.stderr)
        return match[1] if match else "(no version)"

    def adapter(self) -> Path:
        source = Path(__file__).with_name("adapter.c")
        digest = hashlib.sha256(repr(self._libraries).encode())
        for path in (source, *self._headers):
            digest.update(path.read_bytes())
        built = remote.cache_folder() / f"llama-cpp-{digest.hexdigest()[:20]}.so"
        if built.exists():
            return built
        compiler = shlex.split(os.environ.get("CC") or "cc")
        if not shutil.which(compiler[0]):
            raise Error(f"llama.cpp's adapter needs a C compiler, and {compiler[0]} is not there")
        with tempfile.TemporaryDirectory(dir=built.parent) as folder:
            words = [*compiler, "-std=c11", "-O2", "-shared", "-fPIC", str(source)]
            words += ["-Werror=implicit-function-declaration", "-o", f"{folder}/adapter.so"]
            words += [*(f"-I{path.parent}" for path in self._headers), *map(str, self._libraries)]
            words += ["-Xlinker", "-rpath", "-Xlinker", str(self._libraries[0].parent)]
            if subprocess.call(words):
                raise RuntimeError(f"the adapter does not compile against llama.cpp {self.version}")
            Path(folder, "adapter.so").replace(built)
        return built
