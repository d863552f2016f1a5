"""Runs the CUDA C++ kernels, built by nvcc and launched through CuPy."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import cupy

from bench.problem import Launch, Problem
from bench.runners import KERNELS

NVCC_COMMAND = ("nvcc", "-O3", "--use_fast_math", "-cubin", "-arch=native")


class Nvcc:
    def __init__(self) -> None:
        if not shutil.which("nvcc"):
            raise ImportError("nvcc is not on the PATH")
        self.folder = TemporaryDirectory()
        with ThreadPoolExecutor() as pool:
            self.cubins = {path.stem: path for path in pool.map(self._build, KERNELS.glob("*.cu"))}

    def _build(self, source: Path) -> Path:
        cubin = Path(self.folder.name, f"{source.stem}.cubin")
        subprocess.run([*NVCC_COMMAND, "-o", cubin, source], check=True)
        return cubin

    def bind(self, name: str, problem: Problem) -> Launch:
        kernel = cupy.RawModule(path=str(self.cubins[name])).get_function(name)
        scalars = zip(problem.scalar_types, problem.scalars, strict=True)
        arguments = (*problem.arrays, *(convert(value) for convert, value in scalars))
        grid, block = problem.threadgroups, problem.group_size
        return lambda: kernel(grid, block, arguments)
