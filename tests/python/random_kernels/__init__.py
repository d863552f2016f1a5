"""Seeded random MSL kernels, and what they must compute.

    case = generate(seed)
    case.source, case.launch, case.arguments   # what to run
    expected_outputs(case)                     # argument name -> array after the run

`python -m random_kernels SEED` prints all of it. Nothing here depends on the compiler.
"""

from .case import Case, Launch
from .generate import generate
from .model import expected_outputs

__all__ = ["Case", "Launch", "expected_outputs", "generate"]
