"""What a launch must compute, worked out thread by thread.

There are no execution masks here, so the model shares no method with the compiler. Each thread
runs alone until it pauses. Within a simdgroup, the threads that have made the least progress
then perform their collective: any thread that is further on has bypassed it for good. That
rule alone gives structured, maximal reconvergence.
"""

from functools import reduce
from itertools import product
from math import prod

import numpy as np

from . import syntax as s
from .case import SIMD_WIDTH
from .memory import Memory, SharedMemory, UndefinedBehaviour
from .thread import COMBINERS, Thread, arithmetic_result


def expected_outputs(case):
    """The contents of every writable buffer after the launch, by argument name."""
    return {
        name: np.frombuffer(memory.bytes, case.arguments[name].dtype)
        for name, memory in run_launch(case, executed=set()).items()
    }


def executed_statements(case):
    """The statements that at least one thread executes."""
    run_launch(case, executed := set())
    return executed


def run_launch(case, executed):
    variables, outputs = {}, {}
    buffers = parameters_with("buffer", case.kernel)
    for variable, value in zip(buffers, case.arguments.values(), strict=True):
        if not isinstance(variable.type, s.Pointer):
            variables[variable] = int(value)
        elif variable.type.const:
            variables[variable] = Memory(variable.name, value.tobytes()), 0
        else:
            outputs[variable.name] = SharedMemory(variable.name, value.tobytes(), initialised=True)
            variables[variable] = outputs[variable.name], 0

    for group in positions_in(group_counts(case.launch)):
        run_threadgroup(case.kernel, case.launch, group, variables, executed)
    return outputs


def parameters_with(attribute, kernel):
    return [p.variable for p in kernel.parameters if p.attribute == attribute]


def group_counts(launch):
    return tuple(-(-n // size) for n, size in zip(launch.threads, launch.group_size, strict=True))


def positions_in(extent):
    """Every position, x fastest."""
    return [position[::-1] for position in product(*map(range, extent[::-1]))]


def thread_positions(launch, group):
    """Yields the values of the position attributes for each thread of a threadgroup."""
    origin = np.multiply(group, launch.group_size)
    size = np.minimum(launch.group_size, launch.threads - origin).tolist()
    for index, position in enumerate(positions_in(size)):
        yield {
            "threads_per_grid": launch.threads,
            "threadgroups_per_grid": group_counts(launch),
            "threadgroup_position_in_grid": group,
            "threads_per_threadgroup": size,
            "simdgroups_per_threadgroup": [-(-prod(size) // SIMD_WIDTH)],
            "simdgroup_index_in_threadgroup": [index // SIMD_WIDTH],
            "thread_position_in_grid": (origin + position).tolist(),
            "thread_position_in_threadgroup": position,
            "thread_index_in_threadgroup": [index],
            "thread_index_in_simdgroup": [index % SIMD_WIDTH],
        }


def run_threadgroup(kernel, launch, group, arguments, executed):
    memories, arguments = {}, dict(arguments)
    dynamic = parameters_with("threadgroup", kernel)
    for variable, size in zip(dynamic, launch.threadgroup_memory, strict=True):
        memories[variable.name] = SharedMemory(variable.name, bytes(size), initialised=False)
        arguments[variable] = memories[variable.name], 0

    lanes = []
    for positions in thread_positions(launch, group):
        variables = dict(arguments)
        for parameter in kernel.parameters:
            if value := positions.get(parameter.attribute):
                is_vector = isinstance(parameter.variable.type, s.Vector)
                variables[parameter.variable] = value if is_vector else value[0]
        lanes.append(Lane(Thread(variables, memories, executed).run(kernel.body)))

    while any(lane.pause for lane in lanes):
        for first in range(0, len(lanes), SIMD_WIDTH):
            run_to_barrier(lanes[first : first + SIMD_WIDTH])
        waiting = [lane for lane in lanes if lane.pause]
        if len({lane.pause.progress for lane in waiting}) > 1:
            raise UndefinedBehaviour("a barrier is not reached by every running thread")
        for memory in memories.values():
            memory.barrier()
        for lane in waiting:
            lane.resume()


class Lane:
    """A thread that has either paused or, if `pause` is None, returned."""

    def __init__(self, execution):
        self.execution = execution
        self.resume()

    def resume(self, result=None):
        try:
            self.pause = self.execution.send(result)
        except StopIteration:
            self.pause = None


def run_to_barrier(simdgroup):
    while pauses := {index: lane.pause for index, lane in enumerate(simdgroup) if lane.pause}:
        progress, statement, _ = min(pauses.values(), key=lambda pause: pause.progress)
        if isinstance(statement, s.Barrier):
            return
        active = {i: pause.operands for i, pause in pauses.items() if pause.progress == progress}
        for index, result in collective_results(statement, active).items():
            simdgroup[index].resume(result)


def collective_results(collective, operands):
    """Maps each active lane to its result, given its operands."""
    name, type = collective.name.removeprefix("simd_"), collective.result.type
    values = {lane: each[0] if each else True for lane, each in operands.items()}
    first = min(values)

    def sum_below(end):
        return arithmetic_result(sum(v for lane, v in values.items() if lane < end), type)

    def everywhere(result):
        return dict.fromkeys(values, result)

    match name:
        case "sum":
            return everywhere(sum_below(SIMD_WIDTH))
        case "min" | "max" | "and" | "or" | "xor":
            return everywhere(reduce(COMBINERS[name], values.values()))
        case "prefix_inclusive_sum":
            return {lane: sum_below(lane + 1) for lane in values}
        case "prefix_exclusive_sum":
            return {lane: sum_below(lane) for lane in values}
        case "any":
            return everywhere(any(values.values()))
        case "all":
            return everywhere(all(values.values()))
        case "ballot" | "active_threads_mask":
            return everywhere(sum(1 << lane for lane, vote in values.items() if vote))
        case "is_first":
            return {lane: lane == first for lane in values}
        case "broadcast_first":
            return everywhere(values[first])

    if name != "shuffle" and len({selector for _, selector in operands.values()}) > 1:
        raise UndefinedBehaviour(f"the lanes of a {collective.name} disagree on its last operand")
    # Reading an inactive lane gives None, on which any arithmetic fails.
    return {
        lane: values.get(source_lane(name, lane, selector))
        for lane, (_, selector) in operands.items()
    }


def source_lane(shuffle, lane, selector):
    match shuffle:
        case "shuffle" | "broadcast":
            return selector
        case "shuffle_xor":
            return lane ^ selector
        case "shuffle_up":
            return lane - selector if lane >= selector else lane
        case "shuffle_down":
            return lane + selector if lane + selector < SIMD_WIDTH else lane
    raise ValueError(f"unknown collective simd_{shuffle}")
