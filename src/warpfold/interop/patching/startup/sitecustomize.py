"""Run by Python at the start of each process under `warpfold run`.

It only waits for a library to be imported. Importing warpfold here would import NumPy before the program has set its
variables, such as OMP_NUM_THREADS. The process may be any Python, so the syntax is old.
"""

import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType

_HERE = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = "warpfold.interop.patching"


def _load(name: str) -> "ModuleType":
    """Import one module of the package under its own name, but without the packages above it."""
    from importlib.machinery import ModuleSpec, SourceFileLoader

    full_name = _PACKAGE + "." + name
    if full_name not in sys.modules:
        loader = SourceFileLoader(full_name, os.path.join(os.path.dirname(_HERE), name + ".py"))
        module = sys.modules[full_name] = type(sys)(full_name)
        module.__file__ = loader.path
        module.__spec__ = ModuleSpec(full_name, loader, origin=loader.path)
        loader.exec_module(module)
    return sys.modules[full_name]


def _patch() -> None:
    try:
        from warpfold.interop.patching import patch
    except ImportError as error:
        _load("imports").unwatch()
        print("warpfold: nothing is fused in a process of", sys.executable + ":", error, file=sys.stderr)
    else:
        patch()


def _report(folder: str, first: int) -> None:
    """Print the summary of all processes and remove their folder, if this is the process with the id `first`."""
    if os.getpid() != first:  # a forked child inherits exit handlers
        return
    summaries = _load("summary")
    try:
        text = summaries.summary(summaries.published(folder))
        for name in os.listdir(folder):
            os.remove(os.path.join(folder, name))
        for stream in sys.stdout, sys.stderr:
            if stream and not getattr(stream, "closed", True):
                stream.flush()
        os.write(2, (text + "\n").encode("ascii", "backslashreplace"))
        os.rmdir(folder)
    except (OSError, ValueError):  # the program's streams are broken, or a process of it outlives this one
        return


def _start() -> None:
    folder = os.environ.get("WARPFOLD_RUN")
    if not folder or sys.hexversion < 0x030A0000:
        return
    _load("imports").watch(_patch)
    if os.environ.setdefault("WARPFOLD_RUN_FIRST", str(os.getpid())) == str(os.getpid()):
        atexit.register(_report, folder, os.getpid())


if __name__ == "sitecustomize":
    sys.path[:] = [path for path in sys.path if os.path.normcase(os.path.abspath(path)) != os.path.normcase(_HERE)]
    _start()
    # Hand over to the sitecustomize that this one hides. If there is none, `site` takes the error as it always does.
    del sys.modules[__name__]
    __import__(__name__)
