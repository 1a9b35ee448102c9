"""The lock around LLVM and all else that a library is built with."""

import os
import threading

compiling = threading.RLock()
"""Held while LLVM is loaded or used. A child forked meanwhile would inherit locks from a thread that it lacks."""

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=compiling.acquire, after_in_parent=compiling.release, after_in_child=compiling.release)
