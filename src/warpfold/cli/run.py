"""`warpfold run`: start a Python program with `patch` on in all its processes."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from ..interop.patching import counts, startup

USAGE = "warpfold run [PYTHON'S OPTIONS] (SCRIPT | -m MODULE | COMMAND) [ARGS ...]"
ABOUT = "run a Python program with the pipelines of other libraries fused, in all its processes"
_FIRST_VARIABLE = "WARPFOLD_RUN_FIRST"
"""The first process puts its id in this environment variable, and prints the summary at its exit."""


def _command(arguments: Sequence[str]) -> list[str]:
    """Return the command line: this Python with the arguments, unless they name a program on PATH, such as torchrun.

    It raises if one of Python's options would keep our `sitecustomize` from being found.
    """
    words = iter(arguments)
    for word in words:
        flags = re.match(r"-([a-zA-Z]*?)(?:([cmWX])(.*))?$", word, re.DOTALL)
        if not flags or word == "-":
            break
        if ignored := set(flags[1]) & set("EIS"):
            raise ValueError(f"run: with Python's -{min(ignored)}, nothing would be fused")
        if flags[2] in ("c", "m"):
            break
        if flags[2] and not flags[3]:
            next(words, None)
    first = arguments[0]
    if not first.startswith("-") and not first.endswith(".py") and not os.path.exists(first) and shutil.which(first):
        return list(arguments)
    return [sys.executable, *arguments]


def run(arguments: Sequence[str]) -> int:
    """Replace this process by the program, which so gets its signals, streams and id, and gives its own exit code."""
    command = _command(arguments)
    folder = tempfile.mkdtemp(prefix="warpfold-run-")
    variables = {name: value for name, value in os.environ.items() if name != _FIRST_VARIABLE}
    variables[counts.FOLDER_VARIABLE] = folder
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [startup.__path__[0], variables.get("PYTHONPATH")]))
    try:
        if sys.platform == "win32":  # where no process can become another
            with subprocess.Popen(command, env=variables) as program:
                signal.signal(signal.SIGINT, signal.SIG_IGN)
                return program.wait()
        for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores them, and a command would inherit that
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(command[0], command, variables)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
