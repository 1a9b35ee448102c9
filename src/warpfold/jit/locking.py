"""The lock that guards LLVM, and every change to a library."""

import os
import threading

compiling = threading.RLock()
"""Held while LLVM is loaded or used. A fork waits for it, or the child would inherit locks that nothing releases."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release)
