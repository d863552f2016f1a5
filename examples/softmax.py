"""Runs a Metal softmax on each device, checks it against NumPy, and prints its speed."""

import timeit
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import anymetal as am

ROWS, COLUMNS, LAUNCHES = 4096, 2048, 10


def numpy_softmax(x: NDArray[np.float32]) -> NDArray[np.float32]:
    weights = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def metal_softmax(x: NDArray[np.float32], device: am.Device) -> tuple[NDArray[np.float32], float]:
    """The result, and the seconds that one launch takes."""
    library = am.compile_file(Path(__file__).with_suffix(".metal"))
    out = np.zeros_like(x)
    x_there, out_there = am.DeviceArray(x, device), am.DeviceArray(out, device)

    def run() -> None:
        for _ in range(LAUNCHES):
            library.softmax(x_there, out_there, COLUMNS, threads=(256, ROWS), group_size=(256, 1))
        device.synchronize()

    seconds = min(timeit.repeat(run, number=1, repeat=4)) / LAUNCHES
    out_there.copy_to(out)
    return out, seconds


def main() -> None:
    x = np.random.default_rng(0).standard_normal((ROWS, COLUMNS), np.float32)
    numpy_seconds = min(timeit.repeat(lambda: numpy_softmax(x), number=1, repeat=3))
    print(f"softmax of {ROWS} x {COLUMNS} floats; NumPy takes {numpy_seconds * 1e3:.2f} ms")
    for device in am.devices():
        out, seconds = metal_softmax(x, device)
        np.testing.assert_allclose(out, numpy_softmax(x), rtol=1e-5)
        print(
            f"{device.name} ({device.description}): matches NumPy, {seconds * 1e3:.2f} ms, "
            f"{2 * x.nbytes / seconds / 1e9:.0f} GB/s, {numpy_seconds / seconds:.1f}x NumPy"
        )


if __name__ == "__main__":
    main()
