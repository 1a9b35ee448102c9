"""Running a pipeline: its inputs are checked, drawn for, planned and run, and handed back as they came."""

from .batch import Batch
from .pipeline import Pipeline
from .sample import Sample
from .settings import ROLES, Settings

__all__ = ["ROLES", "Batch", "Pipeline", "Sample", "Settings"]
