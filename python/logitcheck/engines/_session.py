"""An engine in a process group of its own, which may crash or hang without taking us along."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._errors import Error
from .._locations import Location
from .._text import visible
from ._table import find_engine, is_own_port

API_KEY = "LOGITCHECK_API_KEY"
PRECISIONS = ("float32", "bfloat16", "float16")
_ACTIVATION_TYPES = ("fp8", "nvfp4", "int8")
_LONGEST_WAIT = 1e7  # A socket takes no timeout of any size.
_LOG_LINES, _LOG_BYTES = 25, 4000

# The package is loaded by its path. Its parent on sys.path would bring our other packages along.
_BOOTSTRAP = """
import importlib.util, sys
sys.path[:] = filter(None, sys.path)
spec = importlib.util.spec_from_file_location("logitcheck", sys.argv[1])
spec.loader.exec_module(sys.modules.setdefault("logitcheck", importlib.util.module_from_spec(spec)))
from logitcheck.engines._worker import serve
serve(int(sys.argv[2]))
"""


@dataclass(frozen=True)
class Facts:
    """The attributes of an Engine."""

    name: str
    version: str
    precision: str
    activation_type: str | None
    takes_images: bool
    preprocesses: bool
    decodes: bool
    has_flash_attention: bool
    untested: Sequence[str]


class EngineError(Error):
    """Its message may end in the engine's log, which keeps its lines."""

    def __init__(self, message: str, log: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.log = log

    def __str__(self) -> str:
        return "\n".join([super().__str__(), *(f"  | {visible(line)}" for line in self.log)])


def check_choice(name: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise Error(f"the engine's {name} must be one of {', '.join(choices)}, not {value!r}")


def own_weights(spec: str) -> list[str]:
    if is_own_port(spec):
        return []
    engine, argument = find_engine(spec)
    return engine.weights(argument)


def _without_secrets(text: str) -> str:
    key = os.environ.get(API_KEY, "").strip()
    return text.replace(key, "[the API key]") if key else text


class Session(ExitStack):
    """The process starts at once, so that it imports while the caller does."""

    facts: Facts

    def __init__(self, spec: str, python: Location | None, folder: str) -> None:
        super().__init__()
        own_weights(spec)  # A mistyped engine or file should not wait for a process.
        self._spec, self._timeout, self._log = spec, 900.0, Path(folder, "engine.log")
        self._socket, theirs = socket.socketpair()
        self.enter_context(self._socket)
        self._replies = self.enter_context(self._socket.makefile("rb"))
        package = Path(__file__).resolve().parents[1] / "__init__.py"
        words = [python or sys.executable, "-c", _BOOTSTRAP, package, str(theirs.fileno())]
        with theirs, self._log.open("wb") as log:
            try:
                self._process = subprocess.Popen(
                    words,
                    stdin=subprocess.PIPE,
                    stdout=log,
                    stderr=log,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            except OSError as error:
                self.close()
                raise Error(f"cannot run {words[0]}: {error.strerror}") from error
        self.enter_context(self._process)
        self.callback(self._kill)

    def _kill(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _failure(self, message: str, has_log: bool = True) -> EngineError:
        self._kill()
        log = _without_secrets(self._log.read_text(errors="replace")) if has_log else ""
        lines = log[-_LOG_BYTES:].splitlines()[-_LOG_LINES:]
        ending = "; its log ends with:" if lines else ""
        return EngineError(_without_secrets(message) + ending, lines)

    def _ending(self) -> str:
        with suppress(subprocess.TimeoutExpired):
            code = self._process.wait(5)
            return signal.strsignal(-code) or "" if code < 0 else f"exit code {code}"
        return "it hung up"

    def _ask(self, **request: Any) -> Any:
        self._socket.settimeout(self._timeout)
        try:
            self._socket.sendall(f"{json.dumps(request)}\n".encode())
            while (line := self._replies.readline()) == b"\n":  # a sign of life
                pass
        except TimeoutError:
            raise self._failure(f"the engine gave no answer in {self._timeout:g} s") from None
        except ConnectionError:
            line = b""
        if not line:
            raise self._failure(f"the engine crashed ({self._ending()})")
        reply = json.loads(line)
        if "error" in reply:
            raise self._failure(reply["error"], reply["has_log"])
        return reply

    def open(self, **settings: Any) -> None:
        """With the fields of Settings; or with `goldens`, which then give the missing ones."""
        check_choice("precision", settings.get("precision"), PRECISIONS)
        self._timeout = settings["timeout"] = min(settings.get("timeout", 900), _LONGEST_WAIT)
        if not self._timeout > 0:
            raise Error("the timeout must be above 0")
        given = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in settings.items()}
        self.facts = Facts(**self._ask(spec=self._spec, **given))
        check_choice("precision", self.facts.precision, PRECISIONS)
        check_choice("activation_type", self.facts.activation_type, _ACTIVATION_TYPES)

    def record(self, golden: str, output: str, images: Sequence[str], batch: bool) -> str | None:
        """Returns why the engine cannot run it, if so."""
        lack: str | None = self._ask(golden=golden, output=output, images=images, batch=batch)[
            "unsupported"
        ]
        return lack
