"""A launch with its data and its right answer, in a form that every runner can take."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = Any  # NumPy's or CuPy's.
Launch: TypeAlias = Callable[[], object]

ALIGNMENT = 128  # Bytes, as in an OpenCL buffer.
TOLERANCE = 1e-4  # Of an element's magnitude plus the mean magnitude.


class WrongResultError(Exception):
    """A kernel's output disagrees with the reference."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    """The kernel takes `inputs`, `output` and `scalars`, in that order."""

    inputs: tuple[Array, ...]
    output: Array
    scalars: tuple[int | float, ...]
    threadgroups: tuple[int, int]
    group_size: tuple[int, int]
    expected: Array
    poison: float = math.nan
    tolerance: float = TOLERANCE
    outlier_share: float = 0.0

    @property
    def arrays(self) -> tuple[Array, ...]:
        return (*self.inputs, self.output)

    @property
    def scalar_types(self) -> list[type[np.generic]]:
        return [np.uint32 if isinstance(value, int) else np.float32 for value in self.scalars]

    @property
    def bytes_moved(self) -> int:
        """The least traffic possible: each input read once and the output written once."""
        return sum(array.nbytes for array in self.arrays)

    def verify(self, launch: Launch, contender: str) -> None:
        """Raises unless `launch` turns a poisoned output into the expected one."""
        self.output.fill(self.poison)
        launch()
        error = abs(self.output - self.expected)
        if math.isnan(float(error.sum())):
            raise WrongResultError(f"{contender} left elements unwritten or NaN")
        magnitude = abs(self.expected)
        wrong = int((error > self.tolerance * (magnitude + float(magnitude.mean()))).sum())
        if wrong > self.outlier_share * error.size:
            raise WrongResultError(f"{contender} got {wrong} of {error.size} elements wrong")


class Data:
    """Makes arrays in the memory of the array module `xp`, which is NumPy or CuPy."""

    def __init__(self, xp: ModuleType) -> None:
        self.xp = xp
        self.rng = np.random.default_rng()

    def empty(self, *shape: int, dtype: type[np.generic] = np.float32) -> Array:
        if self.xp is not np:
            return self.xp.empty(shape, dtype)
        size = math.prod(shape) * np.dtype(dtype).itemsize
        memory = np.empty(size + ALIGNMENT, np.uint8)
        start = -memory.ctypes.data % ALIGNMENT
        return memory[start : start + size].view(dtype).reshape(shape)

    def floats(self, *shape: int, low: float = -1.0, high: float = 1.0) -> Array:
        return self._place(low + (high - low) * self.rng.random(shape, np.float32))

    def keys(self, count: int) -> Array:
        return self._place(self.rng.integers(2**32, size=count, dtype=np.uint32))

    def _place(self, values: Array) -> Array:
        array = self.empty(*values.shape, dtype=values.dtype.type)
        array[...] = self.xp.asarray(values)
        return array
