"""What a call takes, and what it refuses."""

import ctypes
import struct

import ml_dtypes
import numpy as np
import pytest
import torch

import anymetal as am
from helpers import compile_metal


@pytest.fixture(scope="module")
def library():
    return compile_metal("""
        struct Settings { float scale; int offset; };
        kernel void scale(const device float* x, device float* out, constant float& factor,
                          uint i [[thread_position_in_grid]]) { out[i] = x[i] * factor; }
        kernel void staged(device float* out, threadgroup float* scratch) {
          scratch[0] = 1; out[0] = scratch[0];
        }
        kernel void huge(device float* out, uint t [[thread_position_in_threadgroup]]) {
          threadgroup float tile[100000];
          tile[t] = 1;
          threadgroup_barrier(mem_flags::mem_threadgroup);
          out[t] = tile[t ^ 1];
        }
        [[max_total_threads_per_threadgroup(64)]] kernel void narrow(device float* out) {
          out[0] = 1;
        }
        kernel void sneaky(const device float* x) { *(device float*)x = 1; }
        kernel void settings(device float* out, constant Settings& s) {
          out[0] = s.scale + s.offset;
        }
        kernel void values(device float* out, constant uchar& a, constant half& b, constant long& c,
                           constant bool& d, constant float3& e, constant int3* f,
                           constant bfloat& g) {
          out[0] = a; out[1] = b; out[2] = c >> 40; out[3] = d; out[4] = e.z; out[5] = f[1].x;
          out[6] = g;
        }
        kernel void increment(device bfloat* x, uint i [[thread_position_in_grid]]) {
          x[i] += 1.0bf;
        }""")


def test_numbers_convert_to_the_declared_type(device, library):
    out = device.zeros(7)
    library.values(
        out, 200, 1.5, -(3 << 40), True, (1, 2, 3.5), [[1, 2, 3], [4, 5, 6]], 2, threads=1
    )
    assert device.numpy(out).tolist() == [200, 1.5, -3, 1, 3.5, 4, 2]
    library.values(
        out,
        np.uint8(7),
        np.float32(2),
        4.0 * 2**40,
        np.False_,
        [0] * 3,
        [9] * 6,
        0.5,
        threads=np.int64(1),
    )
    assert device.numpy(out).tolist() == [7, 2, 4, 0, 0, 9, 0.5]


class Settings(ctypes.Structure):
    _fields_ = (("scale", ctypes.c_float), ("offset", ctypes.c_int))


@pytest.mark.parametrize(
    "value",
    [struct.pack("fi", 0.5, 3), Settings(0.5, 3), np.array([(0.5, 3)], "f4, i4")[0]],
    ids=["bytes", "ctypes", "record"],
)
def test_structs_by_value(device, library, value):
    out = device.zeros(1)
    library.settings(out, value)
    assert device.numpy(out)[0] == 3.5


class OnlyDLPack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


def test_any_dlpack_object_is_used_in_place(device, library):
    out = device.zeros(3)
    library.scale(OnlyDLPack(device.array([1, 2, 3], np.float32)), OnlyDLPack(out), 2)
    assert device.numpy(out).tolist() == [2, 4, 6]


def test_frameworks_mix_on_the_host(library):
    x = torch.arange(8.0, requires_grad=True)[2:6].reshape(2, 2)
    out = np.zeros(6, np.float32)
    library.scale(x, memoryview(out[1:5]), 2)
    assert out.tolist() == [0, 4, 6, 8, 10, 0]


def test_bfloat_arrays(device, library):
    x = device.array([1, 2], ml_dtypes.bfloat16)
    library.increment(x)
    assert device.numpy(x).tolist() == [2, 3]


def test_device_arrays_need_no_framework(device, library):
    out = np.zeros(3, np.float32)
    arrays = [
        am.DeviceArray(array, am.Device(device.name)) for array in (np.ones(3, np.float32), out)
    ]
    library.scale(*arrays, 5)
    arrays[1].copy_to(out)
    assert out.tolist() == [5, 5, 5]
    with pytest.raises(am.Error, match="3 float32"):
        arrays[1].copy_to(np.zeros(3, np.int32))


def test_ctypes_numbers_convert(library):
    out = np.zeros(1, np.float32)
    for number in (ctypes.c_double(2.5), ctypes.c_int(3)):
        library.scale(np.ones(1, np.float32), out, number)
        assert out[0] == number.value


def test_constants_are_told_apart_by_their_bits(device):
    kernel = am.compile("""constant float c [[function_constant(0)]];
        kernel void k(device float* out) { out[0] = c; }""").k
    out = device.zeros(1)
    for value in (1.0, np.nan, 0.0, -0.0):
        kernel(out, constants={"c": value})
        assert device.numpy(out).tobytes() == np.float32(value).tobytes()


@pytest.mark.parametrize(
    "grid", [{"threads": 0}, {"threads": (4, 0)}, {"threadgroups": 0, "group_size": 32}]
)
def test_empty_grid_does_nothing(device, library, grid):
    out = device.zeros(4)
    library.scale(device.array(np.ones(4), np.float32), out, 2, **grid)
    library.scale(device.zeros(0), out, 2)
    assert not device.numpy(out).any()


MISTAKES = {
    "missing": (lambda k, x, out: k.scale(x, out), r"'scale': argument 2 \('factor'.* is missing"),
    "none": (lambda k, x, out: k.scale(None, out, 1), r"'scale': argument 0 \('x'.* is missing"),
    "surplus": (
        lambda k, x, out: k.scale(x, out, 1, 2),
        "'scale': it takes 3 arguments, but got 4",
    ),
    "strided": (
        lambda k, x, out: k.scale(x[::2], out, 1),
        r"'scale': argument 0 \('x'.* not contiguous",
    ),
    "value for output": (
        lambda k, x, out: k.scale(x, 3, 1),
        r"argument 1 \('out'.* needs an array",
    ),
    "text": (
        lambda k, x, out: k.scale(x, out, "2"),
        r"argument 2 \('factor'.* cannot take this str",
    ),
    "short": (
        lambda k, x, out: k.settings(out, b"1234"),
        r"argument 1 \('s'.* needs 8 bytes, but got 4",
    ),
    "number for struct": (lambda k, x, out: k.settings(out, 1), r"argument 1 \('s'.* is a struct"),
    "range": (lambda k, x, out: k.values(out, 256), r"'a'.* 256 is not a value of type uint8"),
    "fraction": (lambda k, x, out: k.values(out, 1.5), r"'a'.* 1.5 is not a value of type uint8"),
    "components": (lambda k, x, out: k.values(out, 1, 1, 1, 1, (1, 2)), r"'e'.* needs 3 numbers"),
    "group": (
        lambda k, x, out: k.scale(x, out, 1, group_size=(33, 32)),
        "'scale'.* 1056 threads.* 1024",
    ),
    "empty group": (lambda k, x, out: k.scale(x, out, 1, group_size=0), "'scale'.* 0 threads"),
    "own limit": (lambda k, x, out: k.narrow(out, group_size=65), "'narrow'.* 1 to 64"),
    "negative": (lambda k, x, out: k.scale(x, out, 1, threads=-1), "'scale': threads takes whole"),
    "vast": (lambda k, x, out: k.scale(x, out, 1, threads=2**32), "'scale'.* too large"),
    "both": (lambda k, x, out: k.scale(x, out, 1, threads=1, threadgroups=1), "not both"),
    "no length": (
        lambda k, x, out: k.staged(out),
        r"'staged': threadgroup memory 0 \('scratch'.* no length",
    ),
    "dynamic": (
        lambda k, x, out: k.staged(out, threadgroup_memory=[1 << 20]),
        "'staged'.* 1048576 bytes of threadgroup memory",
    ),
    "static": (lambda k, x, out: k.huge(out), "'huge'.* 400000 bytes of threadgroup memory"),
    "unknown": (
        lambda k, x, out: k.scael(x, out, 1),
        "no kernel named 'scael'; the nearest are scale",
    ),
    "unknown item": (lambda k, x, out: k["nothing"], "no kernel named 'nothing'"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake_is_named_and_nothing_runs(device, library, mistake):
    call, message = MISTAKES[mistake]
    out = device.zeros(8)
    with pytest.raises(am.LaunchError, match=message):
        call(library, device.array(np.ones(8), np.float32), out)
    assert not device.numpy(out).any()


@pytest.mark.parametrize("dtype", ["float64", "int32", "float16", "uint8", "bfloat16"])
def test_wrong_element_type(device, library, dtype):
    x = device.zeros(4, ml_dtypes.bfloat16 if dtype == "bfloat16" else dtype)
    with pytest.raises(am.LaunchError, match=rf"'scale': argument 0 \('x'.* float32 .* {dtype}"):
        library.scale(x, device.zeros(4), 1)


def test_arrays_that_cannot_be_used(library):
    out = np.zeros(4, np.float32)
    for x, message in [
        (np.ones(4, ">f4"), "big-endian"),
        (np.ones((2, 2), np.float32).T, "not contiguous"),
        (np.ones(4, object), "Python objects"),
        (np.ones(4, [("owner", object)]), "Python objects"),
        (np.ones(4, [("Offset", "f8")]), "array of records"),
        (np.ones(4, "S4"), "array of strings"),
        (torch.ones(4, device="meta"), "argument 0"),
        (np.frombuffer(bytearray(17), np.float32, offset=1), "multiple of 4 bytes"),
    ]:
        with pytest.raises(am.LaunchError, match=message):
            library.scale(x, out, 1)


@pytest.mark.parametrize("wrap", [lambda array: array, OnlyDLPack])
def test_read_only_arrays(library, wrap):
    frozen, out = np.full(4, 3, np.float32), np.zeros(4, np.float32)
    frozen.flags.writeable = False
    library.scale(wrap(frozen), out, 2)
    assert out.tolist() == [6] * 4
    with pytest.raises(am.LaunchError, match=r"'scale': argument 1 \('out'.* read-only"):
        library.scale(out, wrap(frozen), 2)
    with pytest.raises(am.LaunchError, match=r"'sneaky': argument 0 \('x'.* read-only"):
        library.sneaky(wrap(frozen))
    assert frozen.tolist() == [3] * 4


def test_library_answers_hasattr(library):
    assert hasattr(library, "scale")
    assert "scale" in library
    assert list(library) == library.kernel_names
    assert not hasattr(library, "nothing")


def test_arrays_on_two_devices(cuda, library):
    with pytest.raises(
        am.LaunchError, match=r"'scale': argument 1 \('out'.* on cpu, but argument 0 .* cuda:0"
    ):
        library.scale(cuda.zeros(4), np.zeros(4, np.float32), 1)


@pytest.mark.usefixtures("cuda")
def test_launch_is_ordered_on_the_current_stream(library):
    x, out = torch.zeros(1000, device="cuda"), torch.zeros(1000, device="cuda")
    library.scale(x, out, 1)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x += 1
        library.scale(x, out, 3)
        assert out.sum().item() == 3000


@pytest.mark.usefixtures("cuda")
def test_cupy_arrays(library):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        x, out = cupy.arange(4, dtype="float32"), cupy.zeros(4, "float32")
        library.scale(x, out, 2)
        assert out.tolist() == [0, 2, 4, 6]
        with pytest.raises(am.LaunchError, match="not contiguous"):
            library.scale(x[::2], out, 2)


def test_devices_describe_themselves(device):
    found = am.Device(device.name)
    assert found.name in [each.name for each in am.devices()]
    assert found.max_threads_per_threadgroup == 1024
    assert found.max_threadgroup_memory >= 32 * 1024
    assert found.native_bfloat == (device.name == "cuda")


def test_missing_device_says_what_is_missing():
    with pytest.raises(am.DeviceError, match=r"driver"):
        am.Device("cuda:99")
    with pytest.raises(am.DeviceError, match="the names are cpu, cuda"):
        am.Device("metal")
