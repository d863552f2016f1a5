"""Clocks, and the rounds in which contenders take turns on them."""

from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter, sleep
from typing import Any, TypeAlias

from bench.problem import Launch

Turn: TypeAlias = Callable[[], float]  # Measures once more, and returns seconds per launch.

ROUNDS = 13
TURN_SECONDS = 0.06
IDLE_SECONDS = 0.02  # Long enough for the last contender's workers to stop spinning.


def race(turns: Mapping[str, Turn], rounds: int = ROUNDS) -> dict[str, float]:
    """Each contender's median. They alternate, so that the machine's noise hits all alike."""
    played = [{name: turn() for name, turn in turns.items()} for _ in range(rounds)]
    return {name: median(times[name] for times in played) for name in turns}


def elapsed(call: Launch) -> float:
    start = perf_counter()
    call()
    return perf_counter() - start


def repeat(launch: Launch, count: int) -> None:
    for _ in range(count):
        launch()


def wall_time(launch: Launch) -> float:
    """The median time of a blocking launch."""
    sleep(IDLE_SECONDS)
    deadline = perf_counter() + TURN_SECONDS
    times = [elapsed(launch)]
    while perf_counter() < deadline:
        times.append(elapsed(launch))
    return median(times)


def enqueue_time(launch: Launch, stream: Any) -> float:
    """The host's time for an asynchronous launch."""
    count = 500  # Too few to fill the driver's queue and wait on the GPU.
    stream.synchronize()
    return elapsed(lambda: repeat(launch, count)) / count


def device_time(enqueue: Launch, stream: Any) -> float:
    """The GPU's time for the work that `enqueue` puts on a CuPy stream."""
    from cupy.cuda import Event, get_elapsed_time

    start, end = Event(), Event()
    enqueue()  # Keeps the GPU busy while the host submits the timed work.
    start.record(stream)
    enqueue()
    end.record(stream)
    end.synchronize()
    return float(get_elapsed_time(start, end)) / 1e3
