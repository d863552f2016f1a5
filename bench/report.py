"""Markdown tables, with each target beside its figure."""

from collections.abc import Iterator, Sequence
from statistics import geometric_mean
from typing import TypeAlias

from bench.overheads import CACHED, LEAK_LAUNCHES, Overheads
from bench.runners import NVCC, OURS, POCL, UNGUARDED
from bench.suite import Case, Results

Row: TypeAlias = Sequence[str]

CPU_MEAN = 4.0
CPU_MATMUL = 10.0
CPU_EACH = 0.95
GPU_MEAN = {OURS: 0.9, UNGUARDED: 0.98}
COPY_SHARE = 0.85
COLD_OVER_POCL = 2.0
CACHED_OVER_COLD = 10.0
LAUNCH_OVER_PEER = 1.0
GROWTH_KIB = 128  # Allocators' noise. A leak of two bytes a launch exceeds it.


def render(results: Results) -> str:
    blocks = [f"## {results.device}: {results.description}, against {results.peer}"]
    if results.cases:
        kernels = cpu_kernels if results.device == "cpu" else gpu_kernels
        blocks.append(table(*kernels(results.cases)))
    if results.copy_bytes_per_second:
        blocks.append(table(*bandwidth(results.cases, results.copy_bytes_per_second)))
    if results.overhead:
        blocks.append(table(*overheads(results.overhead)))
    blocks += [f"**Failed, and left out of the figures:** {text}" for text in results.failures]
    return "\n\n".join(filter(None, blocks)) + "\n"


def cpu_kernels(cases: Sequence[Case]) -> Iterator[Row]:
    yield "kernel", "size", POCL, OURS, "speed-up", "target"
    for case in cases:
        target = CPU_MATMUL if case.kernel == "matmul" else CPU_EACH
        yield *timings(case, POCL, OURS), *judged(speed_up(case, POCL, OURS), target)
    mean = geometric_mean(speed_up(case, POCL, OURS) for case in cases)
    yield f"geometric mean of {len(cases)}", "", "", "", *judged(mean, CPU_MEAN)


def gpu_kernels(cases: Sequence[Case]) -> Iterator[Row]:
    yield "kernel", "size", NVCC, *GPU_MEAN, "speed-up", f"speed-up, {UNGUARDED}"
    for case in cases:
        ratios = (f"{speed_up(case, NVCC, ours):.2f}x" for ours in GPU_MEAN)
        yield *timings(case, NVCC, *GPU_MEAN), *ratios
    means, verdicts = zip(
        *(
            judged(geometric_mean(speed_up(case, NVCC, ours) for case in cases), target)
            for ours, target in GPU_MEAN.items()
        ),
        strict=True,
    )
    yield f"geometric mean of {len(cases)}", "", "", "", "", *means
    yield "target", "", "", "", "", *verdicts


def bandwidth(cases: Sequence[Case], copy: float) -> Iterator[Row]:
    """nvcc's share shows whether a shortfall is the compiler's or the algorithm's."""
    yield f"share of a copy's {copy / 1e9:,.0f} GB/s", NVCC, UNGUARDED, OURS, "target"
    for case in cases:
        if case.bytes_moved:
            shares = [case.bytes_moved / case.seconds[n] / copy for n in (NVCC, UNGUARDED, OURS)]
            target = verdict(f">= {COPY_SHARE:.0%}", shares[-1] >= COPY_SHARE)
            yield case.kernel, *(f"{share:.1%}" for share in shares), target


def overheads(measured: Overheads) -> Iterator[Row]:
    def versus(label: str, ours: float, baseline: str, theirs: float, target: float) -> Row:
        against = f"{baseline} {duration(theirs)}"
        return label, duration(ours), against, *judged(theirs / ours, target)

    yield "overhead", "measured", "against", "speed-up", "target"
    if first := measured.first_result_seconds:
        yield versus("first result, cold", first[OURS], POCL, first[POCL], COLD_OVER_POCL)
        yield versus("first result, cached", first[CACHED], "cold", first[OURS], CACHED_OVER_COLD)
    peer, *launches = measured.launch_seconds.items()
    for name, seconds in launches:
        yield versus(f"launch, {name}", seconds, *peer, LAUNCH_OVER_PEER)
    for name, growth in measured.growth_bytes.items():
        kib = growth / 1024
        target = verdict(f"<= {GROWTH_KIB} KiB", kib <= GROWTH_KIB)
        yield f"memory over {LEAK_LAUNCHES:,} launches, {name}", f"{kib:+.0f} KiB", "", "", target


def speed_up(case: Case, peer: str, ours: str) -> float:
    return case.seconds[peer] / case.seconds[ours]


def timings(case: Case, *contenders: str) -> Row:
    size = f"{case.size}, {'x'.join(map(str, case.shape))}"
    return case.kernel, size, *(duration(case.seconds[name]) for name in contenders)


def duration(seconds: float) -> str:
    value, unit = (seconds * 1e6, "us") if seconds < 1e-3 else (seconds * 1e3, "ms")
    return f"{value:.{2 if value < 10 else 1}f} {unit}"


def judged(ratio: float, target: float) -> Row:
    return f"{ratio:.2f}x", verdict(f">= {target:g}x", ratio >= target)


def verdict(target: str, met: bool) -> str:
    return f"{target} {'met' if met else 'MISSED'}"


def table(header: Row, *rows: Row) -> str:
    if not rows:
        return ""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        f"| {' | '.join(map(str.ljust, row, widths))} |" for row in (header, rule, *rows)
    )
