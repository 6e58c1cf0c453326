#!python
"""The portable wheel's command. The executable lies in the package, near its libraries."""

import importlib.util
import os
import signal
import sys

spec = importlib.util.find_spec("logitcheck")
assert spec and spec.origin
program = os.path.join(os.path.dirname(spec.origin), "bin", "logitcheck")
os.environ.setdefault("LOGITCHECK_PYTHON", sys.executable)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv(program, [program, *sys.argv[1:]])
