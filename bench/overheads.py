"""What surrounds a kernel: the time to a first result, the cost of a launch, and leaks."""

import gc
import mmap
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import TypeVar

from bench import timing
from bench.devices import DEVICES, Cpu, Device
from bench.problem import Problem
from bench.runners import OURS, POCL
from bench.workloads import saxpy

T = TypeVar("T")

KERNEL = saxpy.__name__
CACHED = "cached"
LEAK_LAUNCHES = 100_000


@dataclass(frozen=True)
class Overheads:
    first_result_seconds: dict[str, float]  # Empty on a GPU, where PoCL does not compete.
    launch_seconds: dict[str, float]  # The peer's comes first.
    growth_bytes: dict[str, int]


def measure(device: Device) -> Overheads:
    problem = tiny_problem(device)
    launches = device.python_launches(KERNEL, problem)
    turns = {name: device.launch_turn(name, launch, problem) for name, launch in launches.items()}
    return Overheads(
        first_result_seconds=first_results() if isinstance(device, Cpu) else {},
        launch_seconds=timing.race(turns),
        # A used heap has room to hide a leak.
        growth_bytes=in_fresh_process(partial(memory_growth, device.name)),
    )


def tiny_problem(device: Device) -> Problem:
    return saxpy(device.data, 256)


def in_fresh_process(call: Callable[[], T]) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(call).result()


def first_results() -> dict[str, float]:
    with TemporaryDirectory() as root:

        def turn(contender: str, cache: str | None = None) -> float:
            return in_fresh_process(partial(first_result, contender, cache or mkdtemp(dir=root)))

        cached = partial(turn, OURS, mkdtemp(dir=root))
        cached()  # Fills the cache.
        turns = {POCL: partial(turn, POCL), OURS: partial(turn, OURS), CACHED: cached}
        return timing.race(turns, rounds=5)


def first_result(contender: str, cache: str) -> float:
    """Seconds from source to result, for a process that has only imported and made its context."""
    os.environ.update(ANYMETAL_CACHE_DIR=cache, POCL_CACHE_DIR=cache, PYOPENCL_NO_CACHE="1")
    device = Cpu()
    problem = tiny_problem(device)
    times: list[float] = []

    def build_and_launch() -> None:
        times.append(timing.elapsed(lambda: device.runners[contender].bind(KERNEL, problem)()))

    gc.collect()  # Or the garbage of the imports may be collected on a contender's clock.
    problem.verify(build_and_launch, contender)
    return times[0]


def memory_growth(device_name: str) -> dict[str, int]:
    device = DEVICES[device_name]()
    _peer, *ours = device.python_launches(KERNEL, tiny_problem(device)).items()
    growth = {}
    for name, launch in ours:
        timing.repeat(launch, LEAK_LAUNCHES // 10)  # Lets pools and queues reach their full size.
        before = resident_bytes()
        timing.repeat(launch, LEAK_LAUNCHES)
        growth[name] = resident_bytes() - before
    return growth


def resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
