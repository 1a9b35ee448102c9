"""Tracing, compiling, and keeping the results on disk. Importing this package loads no LLVM.

Drawing and planning are written in Python, as *phases* that rewrite a list one item at a time. What a phase does with
one kind of item is recorded once, as a *trace*, and a native interpreter then links traces for any list of items. So
what is recorded grows with the kinds of item, and not with their combinations. See docs/architecture.md.
"""

from .phases import INPUT, OUTPUT, Lists, Phase, Record, evaluate
from .symbols import plain
from .trees import Note

__all__ = ["INPUT", "OUTPUT", "Lists", "Note", "Phase", "Record", "evaluate", "plain"]
