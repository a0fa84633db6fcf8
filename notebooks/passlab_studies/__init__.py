"""Runs passlab's studies, and loads their results into pandas."""

from .results import Study
from .running import run

__all__ = ["Study", "run"]
