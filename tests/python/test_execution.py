"""Grids, threadgroups, barriers and simdgroups."""

import itertools
import math
from functools import reduce
from operator import and_, or_, xor

import numpy as np
import pytest

from helpers import compile_metal

GEOMETRY = """
    kernel void k(device uint* out, uint3 position [[thread_position_in_grid]],
                  uint3 grid [[threads_per_grid]], uint3 group [[threadgroup_position_in_grid]],
                  uint3 groups [[threadgroups_per_grid]],
                  ushort3 local [[thread_position_in_threadgroup]],
                  uint3 size [[threads_per_threadgroup]],
                  uint3 asked [[dispatch_threads_per_threadgroup]]
    #if LANES
                  , uint linear [[thread_index_in_threadgroup]],
                  ushort lane [[thread_index_in_simdgroup]],
                  uint simdgroup [[simdgroup_index_in_threadgroup]],
                  uint simdgroups [[simdgroups_per_threadgroup]]
    #endif
                  ) {
      uint index = position.x + grid.x * (position.y + grid.y * position.z);
      auto own = (device packed_uint3*)out + 7 * index;
      own[0] = group; own[1] = groups; own[2] = uint3(local); own[3] = size; own[4] = asked;
    #if LANES
      own[5] = uint3(linear, lane, simdgroup); own[6] = uint3(simdgroups, simd_sum(1u), 0);
    #endif
    }"""


@pytest.mark.parametrize("lanes", [False, True])
@pytest.mark.parametrize(
    ("threads", "group_size"),
    [
        ((100, 1, 1), (64, 1, 1)),
        ((5, 1, 1), (1024, 1, 1)),
        ((192, 4, 2), (96, 2, 2)),
        ((37, 11, 1), (16, 8, 1)),
        ((32, 11, 1), (16, 8, 1)),
        ((9, 7, 5), (5, 3, 2)),
    ],
)
def test_builtins_with_non_uniform_threadgroups(device, threads, group_size, lanes):
    expected = np.zeros((*threads[::-1], 7, 3), np.uint32)
    asked = np.array(group_size)
    for position in itertools.product(*map(range, threads)):
        group, local = np.divmod(position, asked)
        size = np.minimum(asked, threads - group * asked)
        linear, total = local[0] + size[0] * (local[1] + size[1] * local[2]), size.prod()
        own = expected[position[::-1]]
        own[:5] = group, -(-np.array(threads) // asked), local, size, asked
        if lanes:
            own[5] = linear, linear % 32, linear // 32
            own[6] = -(-total // 32), min(32, total - linear // 32 * 32), 0

    out = device.zeros(expected.shape, np.uint32)
    compile_metal(GEOMETRY, defines={"LANES": lanes}).k(out, threads=threads, group_size=group_size)
    np.testing.assert_array_equal(device.numpy(out), expected)


def test_grid_taller_than_cuda_allows(device):
    library = compile_metal("""
        kernel void k(device uint* out, uint3 p [[threadgroup_position_in_grid]]) {
          out[p.y + p.z] = p.y + p.z;
        }""")
    for threads in [(1, 70001, 1), (1, 1, 70001)]:
        out = device.zeros(70001, np.uint32)
        library.k(out, threads=threads, group_size=1)
        np.testing.assert_array_equal(device.numpy(out), np.arange(70001))


def run_lanes(device, body, threads=64):
    library = compile_metal(f"""
        kernel void k(device int* out, uint t [[thread_position_in_threadgroup]],
                      uint lane [[thread_index_in_simdgroup]]) {{ {body} }}""")
    out = device.zeros(threads, np.int32)
    library.k(out, group_size=threads)
    return device.numpy(out)


LANE = np.arange(64) % 32
FIRST = np.arange(64) - LANE

SHUFFLES = {
    "simd_shuffle(t, 31 - lane)": FIRST + 31 - LANE,
    "simd_shuffle(t, (out[t] + lane * lane) % 32)": FIRST + LANE**2 % 32,
    "simd_broadcast(t, 3)": FIRST + 3,
    "simd_shuffle_xor(float(t), 5)": FIRST + (LANE ^ 5),
    "simd_shuffle_up(half(t), 2)": FIRST + np.where(LANE < 2, LANE, LANE - 2),
    "simd_shuffle_down(uchar2(0, t), 2).y": FIRST + np.where(LANE > 29, LANE, LANE + 2),
    "simd_shuffle_rotate_up(t, 3)": FIRST + (LANE - 3) % 32,
    "simd_shuffle_and_fill_down(t, t + 100, 3)": FIRST + (LANE + 3) % 32 + 100 * (LANE > 28),
    "simd_shuffle_and_fill_up(t, t + 100, 1, 8)": FIRST
    + LANE // 8 * 8
    + (LANE - 1) % 8
    + 100 * (LANE % 8 == 0),
    "quad_shuffle_xor(t, 1)": FIRST + (LANE ^ 1),
    "quad_sum(t)": 4 * (FIRST + LANE // 4 * 4) + 6,
    "simd_prefix_exclusive_sum(float(lane))": LANE * (LANE - 1) // 2,
    "simd_prefix_inclusive_product(lane % 8 == 0 ? 2 : 1)": 2 ** (LANE // 8 + 1),
    "simd_max(float2(t, -float(t))).y": -FIRST,
}


@pytest.mark.parametrize("expression", SHUFFLES)
def test_simdgroup_functions(device, expression):
    np.testing.assert_array_equal(
        run_lanes(device, f"out[t] = {expression};"), SHUFFLES[expression]
    )


# From the values of a quad's active lanes, and the caller's place among them.
QUAD_FUNCTIONS = {
    "quad_min(v) + 100 * quad_max(v)": lambda values, _: min(values) + 100 * max(values),
    "quad_or(v) - quad_and(v)": lambda values, _: reduce(or_, values) - reduce(and_, values),
    "quad_xor(v)": lambda values, _: reduce(xor, values),
    "quad_prefix_inclusive_sum(float(v))": lambda values, place: sum(values[: place + 1]),
    "quad_prefix_exclusive_product(v)": lambda values, place: math.prod(values[:place]),
    "quad_broadcast_first(v) * quad_is_first()": lambda values, place: values[0] * (place == 0),
    "quad_any(v > 20) + quad_all(v > 3)": lambda values, _: (max(values) > 20) + (min(values) > 3),
    "popcount(quad_vote::vote_t(quad_active_threads_mask()))": lambda values, _: len(values),
}


@pytest.mark.parametrize("expression", QUAD_FUNCTIONS)
def test_quad_functions_cover_the_active_lanes(device, expression):
    value = [t * t % 29 for t in range(64)]
    expected = [0] * 64
    for first in range(0, 64, 4):
        active = [t for t in range(first, first + 4) if value[t] % 3 != 0]
        for place, t in enumerate(active):
            expected[t] = QUAD_FUNCTIONS[expression]([value[other] for other in active], place)
    body = f"int v = t * t % 29; if (v % 3 != 0) out[t] = {expression};"
    assert run_lanes(device, body).tolist() == expected


def test_collective_in_a_breaking_branch_stays_in_its_iteration(device):
    body = """
        uint key = lane % 3;
        while (true) {
          if (key == simd_broadcast_first(key)) { out[t] = simd_sum(lane); break; }
        }"""
    sums = [sum(range(key, 32, 3)) for key in range(3)]
    np.testing.assert_array_equal(run_lanes(device, body), np.take(sums, LANE % 3))


def test_lanes_meet_again_after_a_divergent_loop(device):
    body = """
        int steps = 0;
        for (uint left = lane; left > 0; left /= 2) steps += simd_sum(1);
        out[t] = simd_sum(1) * 1000 + steps;"""
    survivors = np.cumsum([0, 31, 30, 28, 24, 16])
    expected = [32000 + survivors[int(lane).bit_length()] for lane in LANE]
    np.testing.assert_array_equal(run_lanes(device, body), expected)


def test_returned_threads_leave_the_barrier(device):
    body = """
        threadgroup int shared[256];
        shared[t] = t;
        if (t % 2 == 1 || t >= 100) return;
        for (int round = 0; round < 3; ++round) {
          threadgroup_barrier(mem_flags::mem_threadgroup);
          int other = shared[98 - t] + shared[t + 1];
          threadgroup_barrier(mem_flags::mem_threadgroup);
          shared[t] = other;
        }
        out[t] = shared[t];"""
    shared, stay = np.arange(256), np.arange(0, 100, 2)
    for _ in range(3):
        shared[stay] = shared[98 - stay] + shared[stay + 1]
    expected = np.zeros(256)
    expected[stay] = shared[stay]
    np.testing.assert_array_equal(run_lanes(device, body, 256), expected)


def test_threadgroup_memory_beyond_48_kib(device):
    library = compile_metal("""
        kernel void k(device uint* out, threadgroup uint* a, threadgroup uint* b,
                      uint t [[thread_position_in_threadgroup]]) {
          threadgroup uint fixed[15000];
          for (uint i = t; i < 15000; i += 128) { fixed[i] = i; a[i] = 2 * i; b[i % 128] = t; }
          threadgroup_barrier(mem_flags::mem_threadgroup);
          out[t] = fixed[14999 - t] + a[14999 - t] + b[127 - t];
        }""")
    out = device.zeros(128, np.uint32)
    library.k(out, group_size=128, threadgroup_memory=[60000, 512])
    t = np.arange(128)
    np.testing.assert_array_equal(device.numpy(out), 3 * (14999 - t) + 127 - t)


def test_one_array_as_input_and_output(device):
    library = compile_metal("""
        kernel void k(const device float* in, device float* out,
                      uint i [[thread_position_in_grid]]) {
          out[i] = in[i] + 1;
          out[i] += in[i];
        }""")
    x, y = device.array([1, 2], np.float32), device.zeros(2)
    library.k(x, y)
    library.k(x, x)
    assert device.numpy(y).tolist() == [3, 5]
    assert device.numpy(x).tolist() == [4, 6]


def test_simdgroup_matrix_product(device, rng):
    library = compile_metal("""
        kernel void k(const device half* a, const device half* b, device float* out) {
          simdgroup_half8x8 left, right;
          simdgroup_float8x8 sum(2);
          simdgroup_load(left, a, 16, ulong2(8, 0));
          simdgroup_load(right, b, 8, 0, true);
          simdgroup_multiply_accumulate(sum, left, right, sum);
          simdgroup_store(sum, out);
        }""")
    a, b = rng.integers(-9, 9, (8, 16)), rng.integers(-9, 9, (8, 8))
    out = device.zeros((8, 8))
    library.k(device.array(a, np.float16), device.array(b, np.float16), out, threads=32)
    np.testing.assert_array_equal(device.numpy(out), a[:, 8:] @ b.T + 2 * np.eye(8))


@pytest.mark.parametrize("threads", [(3_000_017, 1), (2049, 1031)])
def test_small_threads_in_a_large_grid(device, rng, threads):
    """On a GPU, one hardware thread then runs several of them."""
    library = compile_metal("""
        kernel void k(const device int* x, device int* y, device atomic_int* count,
                      uint2 p [[thread_position_in_grid]], uint2 grid [[threads_per_grid]]) {
          uint i = p.y * grid.x + p.x;
          if (x[i] % 5 == 0) return;
          int left = p.x > 0 ? x[i - 1] : 0;
          if (left > 50) atomic_fetch_add_explicit(count, 1, memory_order_relaxed);
          y[i] += left / x[i];
          y[i] *= 2;
        }""")
    x, y = rng.integers(0, 100, (2, *threads[::-1]), np.int32)
    on_device, count = device.array(y), device.zeros(1, np.int32)
    library.k(device.array(x), on_device, count, threads=threads)

    left, stays = np.pad(x[:, :-1], ((0, 0), (1, 0))), x % 5 != 0
    expected = np.where(stays, 2 * (y + left // np.maximum(x, 1)), y)
    np.testing.assert_array_equal(device.numpy(on_device), expected)
    assert device.numpy(count)[0] == np.sum(stays & (left > 50))


@pytest.mark.parametrize("group_size", [1, (3, 5)])
def test_awkward_threadgroups_that_the_kernel_cannot_see(device, group_size):
    library = compile_metal("""
        kernel void k(device uint* out, uint2 p [[thread_position_in_grid]]) {
          out[p.y * 70 + p.x] += p.y * 70 + p.x;
        }""")
    out = device.zeros(70 * 9, np.uint32)
    library.k(out, threads=(70, 9), group_size=group_size)
    np.testing.assert_array_equal(device.numpy(out), np.arange(70 * 9))


def test_one_buffer_read_as_two_types_at_one_index(device):
    library = compile_metal("""
        kernel void k(device int* out, const device int* x, uint i [[thread_position_in_grid]]) {
          int2 pair = ((const device int2*)x)[i];
          out[i] = x[i] + 1000 * (pair.x + pair.y);
        }""")
    out, i = device.zeros(64, np.int32), np.arange(64)
    library.k(out, device.array(np.arange(128), np.int32))
    np.testing.assert_array_equal(device.numpy(out), i + 1000 * (4 * i + 1))


def test_division_in_a_branch_that_tests_its_divisor(device):
    library = compile_metal("""
        kernel void k(device uint* out, constant uint& a, constant uint& b) {
          out[0] = (b & 7) != 0 ? a / (b & 7) : 5;
        }""")
    out = device.zeros(1, np.uint32)
    for b, expected in [(8, 5), (3, 13)]:
        library.k(out, 39, b)
        assert device.numpy(out)[0] == expected


@pytest.mark.parametrize("rounds", ["", "for (uint round = 0; round <= out[63]; ++round)"])
@pytest.mark.parametrize("leaves", ["t % 3 == 0", "t >= 20"])
def test_last_write_of_a_thread_that_returns_precedes_the_barrier(device, rounds, leaves):
    body = f"""
        threadgroup int tile[64];
        tile[t] = 1;
        {rounds} {{
          if ({leaves}) {{ tile[t] = 100; return; }}
          threadgroup_barrier(mem_flags::mem_threadgroup);
          for (int i = 0; i < 64; ++i) out[t] += tile[i];
          threadgroup_barrier(mem_flags::mem_threadgroup);
        }}
        tile[t] = 7;"""
    has_left = np.arange(64) >= 20 if "20" in leaves else np.arange(64) % 3 == 0
    total = np.where(has_left, 100, 1).sum()
    np.testing.assert_array_equal(run_lanes(device, body), np.where(has_left, 0, total))


@pytest.mark.parametrize(("element", "dtype"), [("uchar", np.uint8), ("ushort", np.uint16)])
def test_low_bits_of_a_float_are_stored_as_bits(device, element, dtype):
    library = compile_metal(f"""
        kernel void k(device {element}* out, uint i [[thread_position_in_grid]]) {{
          out[i] = as_type<uint>(float(i * 1234567));
        }}""")
    out = device.zeros(64, dtype)
    library.k(out)
    bits = (np.arange(64) * 1234567).astype(np.float32).view(np.uint32)
    np.testing.assert_array_equal(device.numpy(out), bits.astype(dtype))
