"""Many jobs in one object, for steps that were drawn natively. An object for each job would cost more than its draw."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..plan import Options
from ..steps import Form, Steps
from ..steps.memory import Pixels
from .driver import Job


class Columns(NamedTuple):
    """The jobs of one target of a batch. A position in a list of jobs counts each of its `samples` as one job."""

    samples: Sequence[int]
    words: Sequence[bytes]
    """For each of the samples, the words of its Packed steps."""
    steps_of: Callable[[int], Steps]
    """Returns a sample's steps as Python objects."""
    last: Steps
    """Further steps, which all samples take."""
    form: Form
    """The form of the first sample. The others differ from it at most in size."""
    options: Options
    sources: Pixels | Mapping[int, Pixels]
    """Indexed by sample: a stack, or a mapping of single pictures."""
    destinations: Pixels

    def job(self, sample: int) -> Job:
        source = self.sources[sample]
        form = self.form._replace(canvas=tuple(source.shape[-2::-1]))
        return [*self.steps_of(sample), *self.last], form, self.options, source, self.destinations[sample]
