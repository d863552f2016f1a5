"""The kernels' data, launch shapes, float64 references and sizes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from bench.problem import Array, Data, Problem

Shape: TypeAlias = tuple[int, ...]

LINE = (256, 1)
PATCH = (32, 8)


def groups(count: int, per_group: int) -> int:
    return -(-count // per_group)


def cover(columns: int, rows: int, tile: tuple[int, int]) -> tuple[int, int]:
    return groups(columns, tile[0]), groups(rows, tile[1])


def double(array: Array) -> Array:
    return array.astype(np.float64)


def chunks(data: Data, array: Array, length: int) -> Array:
    """The elements in float64, in rows of `length`, with zeros to fill the last."""
    padded = data.xp.zeros(groups(array.size, length) * length)
    padded[: array.size] = array.ravel()
    return padded.reshape(-1, length)


def saxpy(data: Data, n: int) -> Problem:
    x, y, a = data.floats(n), data.floats(n), 2.5
    return Problem(
        inputs=(x, y),
        output=data.empty(n),
        scalars=(n, a),
        threadgroups=cover(n, 1, LINE),
        group_size=LINE,
        expected=a * double(x) + double(y),
    )


def reduction(data: Data, n: int) -> Problem:
    x = data.floats(n)
    sums = chunks(data, x, 4096).sum(axis=1)
    return Problem(
        inputs=(x,),
        output=data.empty(sums.size),
        scalars=(n,),
        threadgroups=(sums.size, 1),
        group_size=LINE,
        expected=sums,
    )


def softmax(data: Data, rows: int, columns: int) -> Problem:
    x = data.floats(rows, columns, low=-4.0, high=4.0)
    weights = data.xp.exp(double(x))
    return Problem(
        inputs=(x,),
        output=data.empty(rows, columns),
        scalars=(columns,),
        threadgroups=(rows, 1),
        group_size=LINE,
        expected=weights / weights.sum(axis=1, keepdims=True),
    )


def scan(data: Data, n: int) -> Problem:
    quads = n // 4
    x = data.floats(quads, 4)
    sums = chunks(data, x, 4 * LINE[0]).cumsum(axis=1)
    return Problem(
        inputs=(x,),
        output=data.empty(quads, 4),
        scalars=(quads,),
        threadgroups=cover(quads, 1, LINE),
        group_size=LINE,
        expected=sums.reshape(-1, 4)[:quads],
    )


def transpose(data: Data, rows: int, columns: int) -> Problem:
    x = data.floats(rows, columns)
    return Problem(
        inputs=(x,),
        output=data.empty(columns, rows),
        scalars=(rows, columns),
        threadgroups=cover(columns, rows, (32, 32)),
        group_size=PATCH,
        expected=double(x).T.copy(),
        tolerance=0.0,
    )


def stencil(data: Data, rows: int, columns: int) -> Problem:
    x = data.floats(rows, columns)
    cells = double(x)
    neighbours = cells[1:-1, :-2] + cells[1:-1, 2:] + cells[:-2, 1:-1] + cells[2:, 1:-1]
    cells[1:-1, 1:-1] = 0.2 * (cells[1:-1, 1:-1] + neighbours)
    return Problem(
        inputs=(x,),
        output=data.empty(rows, columns),
        scalars=(rows, columns),
        threadgroups=cover(columns, rows, PATCH),
        group_size=PATCH,
        expected=cells,
    )


def histogram(data: Data, n: int) -> Problem:
    bins, poison = 256, 0x0BADF00D
    keys = data.keys(n)
    counts = data.xp.bincount(keys.astype(np.int64) % bins, minlength=bins)
    return Problem(
        inputs=(keys,),
        output=data.empty(bins, dtype=np.uint32),
        scalars=(n,),
        threadgroups=(groups(n, 16384), 1),
        group_size=(bins, 1),
        expected=double(counts) + poison,  # The kernel adds to what it finds.
        poison=poison,
        tolerance=0.0,
    )


def nbody(data: Data, n: int) -> Problem:
    softening = 0.01
    bodies = data.floats(n, 4, low=0.0, high=1.0)
    positions, masses = double(bodies[:, :3]), double(bodies[:, 3])
    squares = (positions * positions).sum(axis=1)
    accelerations = data.xp.zeros((n, 4))
    for start in range(0, n, 256):  # All pairs at once would not fit in memory.
        some = slice(start, start + 256)
        squared_distances = squares[some, None] + squares - 2.0 * positions[some] @ positions.T
        weights = masses * (squared_distances + softening) ** -1.5
        accelerations[some, :3] = (
            weights @ positions - weights.sum(axis=1, keepdims=True) * positions[some]
        )
    return Problem(
        inputs=(bodies,),
        output=data.empty(n, 4),
        scalars=(n, softening),
        threadgroups=cover(n, 1, LINE),
        group_size=LINE,
        expected=accelerations,
    )


def matmul(data: Data, n: int) -> Problem:
    tile = (16, 16)
    a, b = data.floats(n, n), data.floats(n, n)
    return Problem(
        inputs=(a, b),
        output=data.empty(n, n),
        scalars=(n,),
        threadgroups=cover(n, n, tile),
        group_size=tile,
        expected=double(a) @ double(b),
    )


def mandelbrot(data: Data, rows: int, columns: int) -> Problem:
    xp, limit, pitch = data.xp, 256, 3.0 / columns
    # A random shift of under a pixel changes the answer and hardly changes the work.
    left = -2.1 + pitch * float(data.rng.random())
    top = pitch * (float(data.rng.random()) - rows / 2)
    c = xp.asarray(left + pitch * np.arange(columns) + 1j * (top + pitch * np.c_[:rows]))
    z, steps = xp.zeros_like(c), xp.zeros(c.shape)
    with np.errstate(over="ignore", invalid="ignore"):  # Points that escape never come back.
        for _ in range(limit):
            steps += abs(z) <= 2.0
            z *= z
            z += c
    return Problem(
        inputs=(),
        output=data.empty(rows, columns),
        scalars=(rows, columns, left, top, pitch, limit),
        threadgroups=cover(columns, rows, PATCH),
        group_size=PATCH,
        expected=steps,
        outlier_share=0.01,  # Orbits at the set's edge are chaotic, so rounding decides them.
    )


@dataclass(frozen=True)
class Workload:
    """`make` is named after its kernel. Each device has a small shape and a large one."""

    make: Callable[..., Problem]
    cpu: tuple[Shape, Shape]
    cuda: tuple[Shape, Shape]
    memory_bound: bool = True

    @property
    def name(self) -> str:
        return self.make.__name__

    def shapes(self, device: str) -> dict[str, Shape]:
        small, large = self.cpu if device == "cpu" else self.cuda
        return {"small": small, "large": large}


WORKLOADS = (
    Workload(saxpy, cpu=((200_000,), (2**24,)), cuda=((1_000_000,), (2**26,))),
    Workload(reduction, cpu=((300_000,), (2**25,)), cuda=((1_000_000,), (2**27,))),
    Workload(softmax, cpu=((32, 1000), (8192, 2048)), cuda=((1024, 1000), (32768, 2048))),
    Workload(scan, cpu=((100_000,), (2**24,)), cuda=((1_000_000,), (2**26,))),
    Workload(transpose, cpu=((300, 500), (4000, 4000)), cuda=((1000, 900), (8000, 8000))),
    Workload(stencil, cpu=((300, 500), (4096, 4096)), cuda=((1000, 900), (8192, 8192))),
    Workload(histogram, cpu=((100_000,), (2**25,)), cuda=((1_000_000,), (2**27,))),
    Workload(nbody, cpu=((500,), (8192,)), cuda=((2000,), (100_000,)), memory_bound=False),
    Workload(matmul, cpu=((100,), (1024,)), cuda=((250,), (2048,)), memory_bound=False),
    Workload(
        mandelbrot,
        cpu=((60, 75), (768, 1024)),
        cuda=((300, 400), (3072, 4096)),
        memory_bound=False,
    ),
)
