"""`from_batchgeneratorsv2` imports this name from here."""

from ..settings import library_of as library_of
