"""Runs the OpenCL kernels on PoCL's CPU device."""

import pyopencl as cl

from bench.problem import Launch, Problem
from bench.runners import KERNELS


class Pocl:
    def __init__(self) -> None:
        try:
            platform = next(p for p in cl.get_platforms() if "PoCL" in p.version)
        except (cl.Error, StopIteration) as error:
            raise ImportError("OpenCL finds no PoCL platform") from error
        self.version = " ".join(platform.version.split()[2:4])
        self.context = cl.Context(platform.get_devices(cl.device_type.CPU)[:1])
        self.queue = cl.CommandQueue(self.context)

    def bind(self, name: str, problem: Problem) -> Launch:
        source = (KERNELS / f"{name}.cl").read_text()
        kernel = cl.Kernel(cl.Program(self.context, source).build(["-cl-fast-relaxed-math"]), name)
        kernel.set_scalar_arg_dtypes([None] * len(problem.arrays) + problem.scalar_types)

        # PoCL works on host memory in place, so both sides get the same pages and alignment.
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        buffers = [cl.Buffer(self.context, flags, hostbuf=array) for array in problem.arrays]
        arguments = (*buffers, *problem.scalars)
        queue, group_size = self.queue, problem.group_size
        threads = tuple(n * size for n, size in zip(problem.threadgroups, group_size, strict=True))

        def launch() -> None:
            kernel(queue, threads, group_size, *arguments)
            queue.finish()

        return launch
