"""Running without traces, so that Python draws, plans and moves the boxes. It is what traces are compared with."""

import copy
import math
from contextlib import contextmanager
from functools import cache
from unittest import mock

from warpfold.jit import library
from warpfold.runtime import pipeline

_library = cache(library.Library)


@contextmanager
def untraced():
    """A pipeline that is warm already keeps its traces."""
    with (
        mock.patch.object(library._Current, "library", _library()),
        mock.patch.multiple(library, MOST_VARIANTS=0, MOST_FUNCTIONS=math.inf),
        mock.patch.object(pipeline, "_WARM", math.inf),
    ):
        yield


def in_python(augment, **data):
    with untraced():
        return copy.copy(augment)(**data)
