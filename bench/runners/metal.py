"""Runs the MSL kernels through anymetal."""

import anymetal as am
from bench.problem import Launch, Problem
from bench.runners import KERNELS


class Anymetal:
    def __init__(self, *, guards: bool = True) -> None:
        self.guards = guards
        am.devices()  # Opens the devices, as the peers' runners create their contexts.

    def bind(self, name: str, problem: Problem) -> Launch:
        path = str(KERNELS / f"{name}.metal")
        kernel = am.compile_file(path, fast_math=True, guards=self.guards)[name]
        arguments = (*problem.arrays, *problem.scalars)
        threadgroups, group_size = problem.threadgroups, problem.group_size
        return lambda: kernel(*arguments, threadgroups=threadgroups, group_size=group_size)
