"""A kernel that leaves its memory reads zeros, writes nothing, and is reported."""

import warnings

import numpy as np
import pytest
import torch

import anymetal as am
from helpers import compile_metal, evaluate

SIZE = 100


def guarded(device, dtype=np.int32):
    """SIZE elements, counting from 1, in the middle of an array of sevens."""
    whole = np.full(3 * SIZE, 7, dtype)
    whole[SIZE : 2 * SIZE] = np.arange(1, SIZE + 1)
    whole = device.array(whole)
    return whole, whole[SIZE : 2 * SIZE]


def launch(device, kernel, *arguments, **options):
    kernel(*arguments, **options)
    device.synchronize()


# Each takes another path through the vectoriser.
INDICES = {
    "i + n": lambda i, n: i + n,
    "i - n": lambda i, n: i - n,
    "n - i": lambda i, n: n - i,
    "3 * i + 1": lambda i, n: 3 * i + 1,
    "i * n": lambda i, n: i * n,
    "i / 16 * n + i % 16 + n": lambda i, n: i // 16 * n + i % 16 + n,
    "i * i - n": lambda i, n: i * i - n,
    "long(i) << 33": lambda i, n: i << 33,
    "uint(i - n)": lambda i, n: (i - n) % 2**32,
}


@pytest.mark.parametrize("index", INDICES)
def test_stray_read_gives_zero_and_warns_once(device, index):
    library = compile_metal(f"""
        kernel void peek(const device int* data, device int* out, constant int& n,
                         uint t [[thread_position_in_grid]]) {{
          int i = t;
          out[i] = data[{index}];
        }}""")
    _, data = guarded(device)
    out = device.zeros(96, np.int32)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(3):
            launch(device, library.peek, data, out, 41, threads=96)
    places = INDICES[index](np.arange(96), 41)
    np.testing.assert_array_equal(
        device.numpy(out), np.where((places >= 0) & (places < SIZE), places + 1, 0)
    )
    assert [str(warning.message) for warning in caught] == [
        "kernel 'peek' read outside buffer 0 ('data'); those reads gave zero"
    ]
    assert caught[0].category is am.StrayReadWarning


@pytest.mark.parametrize("index", INDICES)
@pytest.mark.parametrize(
    "store",
    [
        "data[{}] = 0",
        "atomic_exchange_explicit((device atomic_int*)&data[{}], 0, memory_order_relaxed)",
    ],
)
def test_stray_write_is_dropped_and_raises(device, index, store):
    library = compile_metal(f"""
        kernel void poke(device int* data, constant int& n, uint t [[thread_position_in_grid]]) {{
          int i = t;
          {store.format(index)};
        }}""")
    whole, data = guarded(device)
    expected = device.numpy(whole).copy()
    with pytest.raises(am.LaunchError, match=r"kernel 'poke' wrote outside buffer 0 \('data'\)"):
        launch(device, library.poke, data, 41, threads=96)
    places = INDICES[index](np.arange(96), 41)
    expected[SIZE + places[(places >= 0) & (places < SIZE)]] = 0
    np.testing.assert_array_equal(device.numpy(whole), expected)


@pytest.mark.parametrize("counter", ["int", "uint", "long"])
def test_each_launch_is_judged_by_its_own_arguments(device, counter):
    library = compile_metal(f"""
        kernel void fill(device int* data, constant {counter}& first, constant {counter}& end,
                         uint t [[thread_position_in_grid]]) {{
          for ({counter} i = first + t; i < end; i += 32) data[i] = 0;
        }}""")
    whole, data = guarded(device)
    launch(device, library.fill, data, 0, SIZE, threads=32)
    for first, end, length in [(0, SIZE + 1, SIZE), (0, SIZE, SIZE - 1), (-1, 5, SIZE)]:
        if first >= 0 or counter != "uint":
            with pytest.raises(am.LaunchError, match="wrote outside"):
                launch(device, library.fill, data[:length], first, end, threads=32)
    launch(device, library.fill, data, 3, SIZE, threads=32)
    assert device.numpy(whole).tolist() == [7] * SIZE + [0] * SIZE + [7] * SIZE


def test_vector_that_straddles_the_end_keeps_its_valid_part(device):
    library = compile_metal("""
        kernel void k(const device float4* in, device float4* out,
                      uint i [[thread_position_in_grid]]) {
          out[i] = in[i];
        }""")
    out = device.array(np.full(12, 9), np.float32)
    with pytest.warns(am.StrayReadWarning):
        launch(device, library.k, device.array(np.ones(10), np.float32), out, threads=3)
    assert device.numpy(out).tolist() == [1] * 10 + [0, 0]


@pytest.mark.parametrize(
    ("declaration", "memory"),
    [
        ("int a[8];", "a private array"),
        (
            "threadgroup int a[8], b[8]; b[n % 8] = 1; out[1] = b[n % 8];",
            "threadgroup variable 'a'",
        ),
        ("threadgroup int* a = dynamic;", r"threadgroup memory 0 \('dynamic'\)"),
        ("int x[8], y[8]; thread int* a = n % 2 ? x : y;", "a private array"),
    ],
)
@pytest.mark.parametrize("index", ["n", "n * 1000000 + t", "-n", "8"])
def test_private_and_threadgroup_arrays_are_guarded(device, declaration, memory, index):
    library = compile_metal(f"""
        kernel void k(device int* out, constant int& n, threadgroup int* dynamic,
                      uint t [[thread_position_in_grid]]) {{
          {declaration}
          for (int i = 0; i < n; ++i) a[i] = 5;
          a[{index}] = 1;
          out[0] = a[t % 8];
        }}""")
    out = device.zeros(2, np.int32)
    with pytest.raises(am.LaunchError, match=f"kernel 'k' wrote outside {memory}"):
        launch(device, library.k, out, 8, threads=40, threadgroup_memory=[32])
    assert device.numpy(out)[0] == 5


def test_stray_reads_of_tables_and_values_give_zero(device):
    library = compile_metal("""
        constant int table[3] = {1, 2, 3};
        kernel void k(device int* out, constant int* list, uint i [[thread_position_in_grid]]) {
          int own[2] = {100, 200};
          out[i] = table[i] + list[i] + own[i];
        }""")
    out = device.zeros(6, np.int32)
    with pytest.warns(am.StrayReadWarning) as caught:
        launch(device, library.k, out, [10, 20, 30, 40])
    assert device.numpy(out).tolist() == [111, 222, 33, 40, 0, 0]
    assert len(caught) == 3


@pytest.mark.parametrize(
    "statement",
    [
        "*(device int*)address = 1;",
        "*(device int*)((ulong)data + 4 * 150) = 1;",
        "device int* p = t > 99 ? data : nullptr; *p = 1;",
        "device int* table[2] = {data, data + 150}; *table[t % 2] = 1;",
        "*(device int*)(ulong)&address = 1;",
    ],
)
def test_wild_pointers(device, statement):
    library = compile_metal(f"""
        kernel void k(device int* data, constant ulong& address,
                      uint t [[thread_position_in_grid]]) {{
          {statement}
        }}""")
    whole, data = guarded(device)
    before = device.numpy(whole).copy()
    with pytest.raises(am.LaunchError, match="kernel 'k' wrote outside"):
        launch(device, library.k, data, 0x1000, threads=2)
    np.testing.assert_array_equal(device.numpy(whole), before)


@pytest.mark.parametrize("components", ["xzw", "xyz"])
def test_vector_with_an_unused_component_is_guarded(device, components):
    library = compile_metal(f"""
        kernel void k(device int* out, const device int4* data,
                      uint i [[thread_position_in_grid]]) {{
          out[i] = {" + ".join(f"data[i].{letter}" for letter in components)};
        }}""")
    _, data = guarded(device)
    out = device.zeros(32, np.int32)
    with pytest.warns(am.StrayReadWarning, match="'data'"):
        launch(device, library.k, out, data)
    vectors = np.arange(1, SIZE + 1).reshape(-1, 4)
    sums = vectors[:, ["xyzw".index(letter) for letter in components]].sum(axis=1)
    assert device.numpy(out).tolist() == [*sums, *[0] * 7]


TABLE = "constant float table[4] = {1, 2, 3, 4}; struct Triple { float a, b, c; };"


@pytest.mark.parametrize(
    ("body", "memory", "expected"),
    [
        ("for (int j = 0; j <= 4; ++j) out[0] += table[j] * in[j];", "constant 'table'", 30),
        ("out[0] = in[1] + table[-1];", "constant 'table'", 2),
        ("float w[] = {1, 2}; for (int j = 0; j < 3; ++j) out[0] += w[j];", "constant 'w'|priv", 3),
        ("float one[1] = {in[4]}; out[0] = 1 + one[int(in[0])];", "a private array", 1),
        ("Triple t[1] = {{in[0]}}; *(device Triple*)out = t[1];", "a private array", 0),
        ("device float* unset; out[0] = in[2] + *unset;", "its memory, through a null", 3),
    ],
)
def test_fault_that_the_optimiser_can_see_removes_no_code(device, body, memory, expected):
    library = compile_metal(
        f"{TABLE} kernel void k(device float* in, device float* out) {{{body}}}"
    )
    out = device.zeros(3)
    with pytest.warns(am.StrayReadWarning, match=f"read outside.*({memory})"):
        launch(device, library.k, device.array(np.arange(1, 9), np.float32), out, threads=1)
    assert device.numpy(out)[0] == expected


def test_unset_flag_removes_no_code(device):
    assert evaluate(device, "bool unset; if (unset) out[1] = 1; out[0] = in[2];")[0] == 3


def test_index_that_overflows_is_tested_as_it_is_used(device):
    library = am.compile("""kernel void k(device int* data, const device int* trips) {
        int place = trips[1];
        for (int j = 0; j < trips[0]; ++j, place += 1 << 20) data[place] += 1;
    }""")
    _, data = guarded(device)
    with pytest.raises(am.LaunchError, match="wrote outside buffer 0"):
        launch(device, library.k, data, device.array([4097, 0], np.int32), threads=1)
    assert device.numpy(data)[0] == 3


def test_warning_handler_may_launch():
    kernel = am.compile("kernel void k(device int* x) { x[0] = x[1] + 1; }").k
    x = np.array([0, 6], np.int32)
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda *_: kernel(x)
        kernel(np.zeros(1, np.int32))
    assert x[0] == 7


def test_stray_compare_exchange_loop_ends(device):
    library = compile_metal("""
        kernel void k(device atomic_uint* data, constant uint& n) {
          uint seen = 1;
          while (!atomic_compare_exchange_weak_explicit(data + n, &seen, 2u, memory_order_relaxed,
                                                        memory_order_relaxed)) {}
        }""")
    with pytest.raises(am.LaunchError, match="wrote outside"):
        launch(device, library.k, device.zeros(4, np.uint32), 4)


def test_misaligned_vector_leaves_the_device_usable(device):
    library = compile_metal("""
        kernel void k(device float* data, constant uint& start) {
          *(device float4*)(data + start) = float4(1, 2, 3, 4);
        }""")
    data = device.zeros(8)
    if device.name == "cpu":
        launch(device, library.k, data, 1, threads=1)
    else:
        with pytest.raises(am.LaunchError, match="not aligned"):
            launch(device, library.k, data, 1, threads=1)
    launch(device, library.k, data, 4, threads=1)
    assert device.numpy(data)[4:].tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "body", ["__builtin_unreachable();", "__builtin_trap();", "out[1] = lost(out[0]);"]
)
def test_undefined_paths_return(device, body):
    library = compile_metal(f"""
        int lost(int x) {{ if (x == 5) return 1; }}
        kernel void k(device int* out) {{ {body} }}""")
    out = device.zeros(2, np.int32)
    launch(device, library.k, out)
    assert device.numpy(out)[0] == 0


def test_guards_can_be_turned_off(device):
    source = "kernel void k(device int* data, uint i [[thread_position_in_grid]]) { data[i] = 0; }"
    whole, data = guarded(device)
    launch(device, compile_metal(source, guards=False).k, data, threads=SIZE + 10)
    assert device.numpy(whole).tolist() == [7] * SIZE + [0] * (SIZE + 10) + [7] * (SIZE - 10)


def test_gpu_fault_surfaces_at_a_later_launch(cuda):
    library = compile_metal(
        "kernel void bad(device int* x) { x[9] = 1; } kernel void good(device int* x) {}"
    )
    x = cuda.zeros(4, np.int32)
    library.bad(x)
    torch.cuda.synchronize()
    with pytest.raises(am.LaunchError, match="kernel 'bad'"):
        library.good(x)
    launch(cuda, library.good, x)


def test_buffer_over_4_gib(device):
    library = compile_metal("""
        kernel void k(device uchar* data, constant ulong& first,
                      uint i [[thread_position_in_grid]]) {
          data[first + i] = 1;
        }""")
    size = 2**32 + 64
    on_host = device.name == "cpu"
    data = (
        np.zeros(size, np.uint8) if on_host else torch.zeros(size, dtype=torch.uint8, device="cuda")
    )
    launch(device, library.k, data, size - 100, threads=50)
    with pytest.raises(am.LaunchError, match="wrote outside"):
        launch(device, library.k, data, size - 10, threads=50)
    assert device.numpy(data[-101:]).tolist() == [0] + [1] * 50 + [0] * 40 + [1] * 10
