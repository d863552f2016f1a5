"""One runner for each language. Import each only where it is used: it loads its framework."""

from pathlib import Path
from typing import Protocol

from bench.problem import Launch, Problem

KERNELS = Path(__file__).parent.parent / "kernels"

OURS = "anymetal"
UNGUARDED = "guards off"
POCL = "PoCL"
NVCC = "nvcc"


class Runner(Protocol):
    def bind(self, name: str, problem: Problem) -> Launch:
        """Builds the kernel `name` and returns a call that runs it on the problem's own arrays.

        On the CPU the call returns with the result in place. On a GPU it only enqueues the work,
        on the current stream.
        """
