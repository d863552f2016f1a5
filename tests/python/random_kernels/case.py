"""A kernel together with everything needed to run it."""

from dataclasses import dataclass

import numpy as np

from .syntax import Kernel
from .text import kernel_text

SIMD_WIDTH = 32


@dataclass(frozen=True)
class Launch:
    """The keyword arguments of a kernel call."""

    threads: tuple[int, int, int]
    group_size: tuple[int, int, int]
    threadgroup_memory: list[int]


@dataclass(frozen=True)
class Case:
    kernel: Kernel
    launch: Launch
    arguments: dict[str, np.ndarray | int | float]  # by name, in the order of their buffers

    @property
    def source(self):
        return kernel_text(self.kernel)

    def __str__(self):
        lines = [self.source, f"// {self.launch}"]
        for name, value in self.arguments.items():
            shown = f"{value.dtype}[{value.size}]" if isinstance(value, np.ndarray) else value
            lines.append(f"// {name}: {shown}")
        return "\n".join(lines)
