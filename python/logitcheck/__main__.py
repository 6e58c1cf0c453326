"""The Python half of the command: `golden`, engines, the model of a replay, and remote paths.

The executable knows its flags, so it says which arguments are remote (cli/delegate.c).
`python -m logitcheck` therefore starts it, and it calls back into `serve_command` if need be.
"""

from __future__ import annotations

import ctypes
import itertools
import os
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import metadata
from pathlib import Path
from types import FrameType

from . import _engine_commands, _native, _replay, remote
from ._errors import Error
from ._text import visible

_PASSED, _PORT_IS_WRONG, _COULD_NOT_COMPARE = 0, 1, 2
_KEEP, _MODEL, _OUTPUT = "-", "m", "o"  # Any other role of cli/flags.h is an input.


class _Terminated(BaseException):
    """SIGTERM as an exception, so that partial files are removed on the way out."""


class _NothingWritten(Exception):
    """Leaves `remote.writable` without an upload."""


def main(argv: list[str]) -> int:
    """`python -m logitcheck ARGUMENT...`"""
    is_own = argv[:1] == ["golden"] and not {"-h", "--help"} & set(argv)
    return _guarded(lambda: _run_golden(argv) if is_own else _exec_command(argv))


def serve_command(command: str, roles: str, argv: list[str]) -> int:
    """Runs `argv` for the executable `command`. `roles` has one letter for each argument."""
    own = {
        "golden": _run_golden,
        "replay": _run_replay,
        "check": _engine_commands.run_check,
        "record": _engine_commands.run_record,
    }.get(argv[0])
    return _guarded(lambda: own(argv) if own else _run_locally(command, roles, argv))


def _guarded(action: Callable[[], int]) -> int:
    """Python's own exit code for a failure is 1, which here would say that the port is wrong."""
    signal.signal(signal.SIGTERM, _raise_terminated)
    try:
        return action()
    except SystemExit as stop:  # argparse, for --help and bad usage
        if isinstance(stop.code, str):
            _complain(stop.code)
        return _COULD_NOT_COMPARE if stop.code else _PASSED
    except (KeyboardInterrupt, _Terminated) as stop:
        number = signal.SIGTERM if isinstance(stop, _Terminated) else signal.SIGINT
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
    except Error as error:  # It has escaped what it quotes, and may hold an engine's log.
        print(f"logitcheck: {error}", file=sys.stderr)
    except OSError as error:
        _complain(str(error))
    except BaseException:
        print(*map(visible, traceback.format_exc().splitlines()), sep="\n", file=sys.stderr)
    return _COULD_NOT_COMPARE


def _raise_terminated(number: int, frame: FrameType | None) -> None:
    raise _Terminated


def _complain(message: str) -> None:
    print(f"logitcheck: {visible(message)}", file=sys.stderr)


def _run_golden(argv: list[str]) -> int:
    try:
        from .golden import main as make_golden

        return _COULD_NOT_COMPARE if make_golden(argv[1:]) else _PASSED
    except ImportError as cause:
        raise Error(f"{cause}; golden needs: pip install 'logitcheck[golden]'") from cause


def _run_replay(argv: list[str]) -> int:
    _replay.serve_command(argv[1:])
    return _PASSED


def _exec_command(argv: list[str]) -> int:
    command = _find_command()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(command, [command, *argv], {**os.environ, "LOGITCHECK_PYTHON": sys.executable})


def _find_command() -> str:
    """The executable that belongs to this copy of the package, whatever the PATH says."""
    package = Path(__file__).resolve().parent
    if (package / "liblogitcheck.so").exists():
        places = [
            Path(str(file.locate()))
            for installed in metadata.distributions(name="logitcheck", path=[str(package.parent)])
            for file in installed.files or ()
            if file.name == "logitcheck"
        ]
        places.insert(0, package.parent / "bin/logitcheck")  # pip install --target
    else:
        build = os.environ.get("LOGITCHECK_BUILD") or package.parents[1] / "build"
        places = [Path(build, "logitcheck")]
    for place in places:
        if place.is_file():
            return str(place)
    raise Error(f"the executable {places[-1]} is missing; build it, or install logitcheck again")


def _split_flag(word: str) -> tuple[str, str]:
    """Parts --flag=LOCATION after its equals sign."""
    start = word.index("=") + 1 if word.startswith("-") else 0
    return word[:start], word[start:]


def _to_url(location: str) -> str:
    """One spelling for each remote location."""
    return location.replace("gcs://", "gs://", 1) if "://" in location else f"hf://{location}"


def _folder_suffixes() -> tuple[str, ...]:
    """The endings of the files that a command may read from a folder."""
    suffix_at = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_size_t)(
        ("lc_folder_suffix", _native.library)
    )
    suffixes = itertools.takewhile(bool, map(suffix_at, itertools.count()))
    return tuple(suffix.decode() for suffix in suffixes)


def _check_outputs(outputs: list[str], copies: dict[str, str]) -> None:
    """The executable sees only local copies, so it cannot tell that two of them are one object."""
    for index, output in enumerate(outputs):
        if output in outputs[:index]:
            raise Error(f"{output}: named for two outputs")
        folder, _, name = output.rpartition("/")
        for url, copy in copies.items():
            is_member = (
                f"{url}:".startswith((f"{folder}:", f"{folder}/:"))
                and name.lower().endswith(_folder_suffixes())
                and os.path.exists(os.path.join(copy.partition(":")[0], name))
            )
            if is_member or f"{url}:".startswith(f"{output}:"):
                raise Error(f"{output}: the output would replace an input")


@contextmanager
def _uploaded_if_written(location: str) -> Iterator[str]:
    """An output exists only if it is whole. An inconclusive run writes its report too, and that
    must replace an earlier one, which may say that the port passed."""
    with suppress(_NothingWritten), remote.writable(location) as local:
        yield local
        if not os.path.exists(local):
            raise _NothingWritten


def _run_locally(command: str, roles: str, argv: list[str]) -> int:
    words = list(argv)
    parts = {i: _split_flag(argv[i]) for i, role in enumerate(roles) if role != _KEEP}
    outputs = [i for i in parts if roles[i] == _OUTPUT]
    inputs = [i for i in parts if roles[i] != _OUTPUT]
    with ExitStack() as uploads:
        for i in outputs:
            words[i] = parts[i][0] + uploads.enter_context(_uploaded_if_written(parts[i][1]))
        copies = {}
        for i in inputs:
            flag, location = parts[i]
            fetch = remote.fetch_model if roles[i] == _MODEL else remote.fetch
            copies[_to_url(location)] = fetch(location)
            words[i] = flag + copies[_to_url(location)]
        _check_outputs([_to_url(parts[i][1]) for i in outputs], copies)
        # Descriptors stay open for inputs such as /dev/fd/63.
        code = subprocess.call([command, "--local-only", *words], close_fds=False)
        if code not in (_PASSED, _PORT_IS_WRONG, _COULD_NOT_COMPARE):
            raise Error(str(subprocess.CalledProcessError(code, command)))
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
