"""What the libraries of volumes share. Each is a Dialect: how its calls hold volumes, and a table of its transforms."""

from .dialect import Dialect, FusedVolumes, Port
from .volume import Case, Refusal, Volume

__all__ = ["Case", "Dialect", "FusedVolumes", "Port", "Refusal", "Volume"]
