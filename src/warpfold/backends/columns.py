"""Many jobs at once, whose steps were drawn natively. A Python object for each would cost more than its draw."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..plan import Options
from ..steps import Form, Steps
from ..steps.memory import Pixels
from .driver import Job


class Columns(NamedTuple):
    """One target of a batch. In a list of jobs, it takes a place for each of its `samples`."""

    samples: Sequence[int]
    words: Sequence[bytes]
    """For each of the samples, those of its Packed steps."""
    steps_of: Callable[[int], Steps]
    """Of a sample."""
    last: Steps
    """Further steps, which all samples take."""
    form: Form
    """The first sample's. Others differ at most in size."""
    options: Options
    sources: Pixels | Mapping[int, Pixels]
    """By sample: a stack, or single pictures."""
    destinations: Pixels

    def job(self, sample: int) -> Job:
        source = self.sources[sample]
        form = self.form._replace(canvas=tuple(source.shape[-2::-1]))
        return [*self.steps_of(sample), *self.last], form, self.options, source, self.destinations[sample]
