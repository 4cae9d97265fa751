"""Reproductions of published experiments, one module per paper.

Each module defines `DISEASE` and `run_experiment(cohort, repeats, track)`.
"""

from importlib import import_module
from types import ModuleType

from models_registry.learning.methods.registry import METHODS

PAPERS = sorted({method.paper for method in METHODS.values()} - {""})
# The experiments use only these parts of a public cohort.
COHORT_SITES = {"tb": ("Kharitode",), "diabetes": ("NHANES 2013-14", "NHANES 2015-16")}


def import_experiment(paper: str) -> ModuleType:
    """Import and return the module for `paper`, one of `PAPERS`."""
    return import_module(f"{__name__}.{paper.replace('-', '_')}")
