"""Checks and times the chosen workloads on one device."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from bench import overheads, timing
from bench.devices import Cuda, Device
from bench.workloads import WORKLOADS, Shape, Workload

OVERHEADS = "overheads"
PARTS = (*(workload.name for workload in WORKLOADS), OVERHEADS)


@dataclass(frozen=True)
class Case:
    kernel: str
    size: str
    shape: Shape
    seconds: dict[str, float]
    bytes_moved: int | None  # Only where memory is the bound.


@dataclass
class Results:
    device: str
    description: str
    peer: str
    cases: list[Case] = field(default_factory=list)
    copy_bytes_per_second: float | None = None
    overhead: overheads.Overheads | None = None
    failures: list[str] = field(default_factory=list)

    @contextmanager
    def attempt(self, label: str) -> Iterator[None]:
        """Records a failure and goes on, so that it does not cost the other figures."""
        print(f"{self.device}: {label}", file=sys.stderr, flush=True)
        try:
            yield
        except Exception as error:  # noqa: BLE001
            self.failures.append(f"{label}: {type(error).__name__}: {error}")


def run(device: Device, description: str, parts: Collection[str]) -> Results:
    results = Results(device.name, description, device.peer)
    for workload in WORKLOADS:
        if workload.name in parts:
            for size, shape in workload.shapes(device.name).items():
                with results.attempt(f"{workload.name}, {size}"):
                    results.cases.append(measure(device, workload, size, shape))
    if isinstance(device, Cuda):
        with results.attempt("copy"):
            results.copy_bytes_per_second = device.copy_bandwidth()
    if OVERHEADS in parts:
        with results.attempt(OVERHEADS):
            results.overhead = overheads.measure(device)
    return results


def measure(device: Device, workload: Workload, size: str, shape: Shape) -> Case:
    problem = workload.make(device.data, *shape)
    turns = {
        name: device.kernel_turn(name, runner.bind(workload.name, problem), problem, size)
        for name, runner in device.runners.items()
    }
    bytes_moved = problem.bytes_moved if workload.memory_bound and size == "large" else None
    return Case(workload.name, size, shape, timing.race(turns), bytes_moved)
