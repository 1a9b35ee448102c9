"""Many jobs whose steps were drawn natively, and exist only as numbers."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

from ..plan import Options
from ..steps import Form, Steps
from ..steps.memory import Pixels
from .driver import Job

Pattern = dict[Hashable, Any]
"""There is one for each structure of steps, in which a back end keeps what it knows about that."""


class Unbuilt(NamedTuple):
    """One target of a batch on a device. Its steps read no array, and have no boundary.

    In a list of jobs, it takes a place for each of its `samples`.
    """

    samples: Sequence[int]
    patterns: Sequence[Pattern]
    numbers: Sequence[bytes]
    """As doubles, which junk may follow. Like the patterns, they go with `samples`."""
    build: Callable[[int], Steps]
    """From a sample's index."""
    last: Steps
    """Further steps for every sample."""
    form: Form
    """The sources may have other sizes."""
    options: Options
    sources: Pixels | Mapping[int, Pixels]
    destinations: Pixels
    """Of the whole batch, as are the sources."""

    def job(self, sample: int) -> Job:
        source = self.sources[sample]
        form = self.form._replace(canvas=(source.shape[1], source.shape[0]))
        return [*self.build(sample), *self.last], form, self.options, source, self.destinations[sample]
