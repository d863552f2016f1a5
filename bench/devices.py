"""What differs between the CPU and a GPU: the memory, the contenders and the clock."""

from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np

from bench import timing
from bench.problem import Data, Launch, Problem
from bench.runners import NVCC, OURS, POCL, UNGUARDED, Runner
from bench.runners.metal import Anymetal


class Cpu:
    name = "cpu"

    def __init__(self) -> None:
        from bench.runners.opencl import Pocl

        pocl = Pocl()
        self.peer = pocl.version
        self.data = Data(np)
        self.runners: dict[str, Runner] = {POCL: pocl, OURS: Anymetal()}

    def kernel_turn(self, name: str, launch: Launch, problem: Problem, size: str) -> timing.Turn:  # noqa: ARG002
        return self.launch_turn(name, launch, problem)

    def launch_turn(self, name: str, launch: Launch, problem: Problem) -> timing.Turn:
        problem.verify(launch, name)
        return partial(timing.wall_time, launch)

    def python_launches(self, kernel: str, problem: Problem) -> dict[str, Launch]:
        """The ways to launch from Python, the peer's first."""
        return {
            "PyOpenCL": self.runners[POCL].bind(kernel, problem),
            OURS: self.runners[OURS].bind(kernel, problem),
        }


class Cuda:
    name = "cuda"

    def __init__(self) -> None:
        import cupy

        from bench.runners.cuda import Nvcc

        self.peer = "CUDA C++"
        self.data = Data(cupy)
        self.runners: dict[str, Runner] = {
            NVCC: Nvcc(),
            OURS: Anymetal(),
            UNGUARDED: Anymetal(guards=False),
        }
        # One stream orders everything, and cannot be the default one, which refuses capture.
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()

    def kernel_turn(self, name: str, launch: Launch, problem: Problem, size: str) -> timing.Turn:
        launch()  # Machine code cannot be generated and loaded during a capture.
        # Checking a replay also catches a launch that escaped the capture and would time as free.
        problem.verify(self._capture(launch, 1), name)
        batch = 200 if size == "small" else 10
        replay = self._capture(launch, batch)
        return lambda: timing.device_time(replay, self.stream) / batch

    def launch_turn(self, name: str, launch: Launch, problem: Problem) -> timing.Turn:
        problem.verify(launch, name)
        return partial(timing.enqueue_time, launch, self.stream)

    def python_launches(self, kernel: str, problem: Problem) -> dict[str, Launch]:
        """The ways to launch from Python, the peer's first."""
        import torch

        torch.cuda.set_stream(torch.cuda.ExternalStream(self.stream.ptr))
        *inputs, output = (torch.from_dlpack(array) for array in problem.arrays)
        on_tensors = replace(problem, inputs=tuple(inputs), output=output)
        return {
            "CuPy": self.runners[NVCC].bind(kernel, problem),
            f"{OURS} on CuPy arrays": self.runners[OURS].bind(kernel, problem),
            f"{OURS} on PyTorch tensors": self.runners[OURS].bind(kernel, on_tensors),
        }

    def copy_bandwidth(self) -> float:
        """Bytes read plus bytes written per second, by the driver's device-to-device copy."""
        source = self.data.floats(2**27)
        target = self.data.empty(source.size)
        copy = partial(target.data.copy_from_device_async, source.data, source.nbytes, self.stream)
        # Not captured: a graph may hand a copy to a slower engine, and so lower the bar.
        batch = 10
        turn = partial(timing.device_time, partial(timing.repeat, copy, batch), self.stream)
        return float(2 * source.nbytes * batch / timing.race({"copy": turn})["copy"])

    def _capture(self, launch: Launch, count: int) -> Launch:
        """The replay of a graph of `count` launches."""
        self.stream.begin_capture()
        try:
            timing.repeat(launch, count)
        finally:
            graph = self.stream.end_capture()
        return partial(graph.launch, self.stream)


Device: TypeAlias = Cpu | Cuda
DEVICES: dict[str, type[Device]] = {"cpu": Cpu, "cuda": Cuda}
