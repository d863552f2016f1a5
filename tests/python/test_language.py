"""The language and its library, against Python's and NumPy's arithmetic."""

import numpy as np
import pytest

import anymetal as am
from helpers import compile_metal, evaluate


def test_vector_constructors(device):
    body = """
        float2 pair = {in[0], in[1]};
        float4 made[] = {float4(7), float4(pair, 3, 4), float4(0, pair.yx, 9), {pair, pair},
                         (float4)int4(1, 2, 3, 4), static_cast<float4>(half4(0.5h)), {1, 2, 3}};
        for (int i = 0; i < 7; ++i) ((device float4*)out)[i] = made[i];"""
    expected = [7] * 4 + [1, 2, 3, 4, 0, 2, 1, 9, 1, 2, 1, 2, 1, 2, 3, 4] + [0.5] * 4 + [1, 2, 3, 0]
    assert evaluate(device, body, count=28) == expected


def test_layouts_are_metals():
    sizes = {
        "float3": (16, 16),
        "half3": (8, 8),
        "bool3": (4, 4),
        "packed_float3": (12, 4),
        "packed_char4": (4, 1),
        "float3x3": (48, 16),
        "half4x4": (32, 8),
        "vec<half, 8>": (16, 16),
        "size_t": (8, 8),
    }
    checks = (
        f'static_assert(sizeof({t}) == {s} && alignof({t}) == {a}, "");'
        for t, (s, a) in sizes.items()
    )
    assert compile_metal("\n".join(checks)).kernel_names == []


def test_vector_comparisons_and_mixed_arguments(device):
    declarations = "template <typename T, int N> int length_of(vec<T, N>) { return N; }"
    body = """
        float4 v = *(device float4*)in;
        bool4 big = v > 2;
        *(device float4*)out = select(v, clamp(v, 0, 3.5), big);
        out[4] = any(big) + 2 * all(big) + 4 * all(big || !big);
        out[5] = sizeof(half4(1) * in[0]);
        out[6] = dot(*(device packed_float3*)(in + 1), v.xyz);
        out[7] = length_of(v.xyz) + fmax(half(in[0]), 0);"""
    assert evaluate(device, body, declarations) == [1, 2, 3, 3.5, 5, 8, 20, 4]


def test_matrices(device):
    body = """
        float3x3 a = float3x3(in[0], in[1], in[2], in[3], in[4], in[5], in[6], in[7], in[9]);
        float3x3 product = a * transpose(a) + float3x3(2);
        float3 v = float3(1, -2, 3);
        *(device packed_float3*)out = product * v;
        *(device packed_float3*)(out + 3) = v * a;
        out[6] = determinant(a);
        out[7] = determinant(float4x4(float4(a[0], 1), float4(a[1], 0),
                                      float4(a[2], 2), float4(v, 5)));"""
    a = np.array([[1, 2, 3], [4, 5, 6], [7, 8, 10]]).T
    v = np.array([1, -2, 3])
    larger = np.vstack([np.column_stack([a, v]), [1, 0, 2, 5]])
    expected = [*(a @ a.T + 2 * np.eye(3)) @ v, *v @ a, np.linalg.det(a), np.linalg.det(larger)]
    np.testing.assert_allclose(evaluate(device, body), expected, rtol=1e-6)


def run_binary(device, element, expression, a, b):
    library = compile_metal(f"""
        kernel void k(device {element}* out, device {element}* as, device {element}* bs,
                      uint i [[thread_position_in_grid]]) {{
          {element} a = as[i], b = bs[i];
          out[i] = {expression};
        }}""")
    out = device.zeros(len(a), a.dtype)
    library.k(out, device.array(a), device.array(b))
    return device.numpy(out)


def truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


INTEGER_FUNCTIONS = {
    "a / (b | 1)": lambda a, b, bits: truncated_quotient(a, b | 1),
    "a % (b | 1)": lambda a, b, bits: a - truncated_quotient(a, b | 1) * (b | 1),
    "mulhi(a, b)": lambda a, b, bits: a * b >> bits,
    "absdiff(a, b) + hadd(a, b)": lambda a, b, bits: abs(a - b) + (a + b >> 1),
    "popcount(a) + clz(b)": lambda a, b, bits: (
        (a % 2**bits).bit_count() + bits - (b % 2**bits).bit_length()
    ),
    "rotate(a, b)": lambda a, b, bits: (a % 2**bits * (2**bits + 1) << b % bits) >> bits,
    "madsat(b, b, a)": lambda a, b, bits: b * b + a,
    "madsat(a, b, a)": lambda a, b, bits: a * b + a,
    "extract_bits(a, 2, 5)": lambda a, b, bits: a >> 2 & 31,
}


@pytest.mark.parametrize("element", ["char", "ushort", "int", "uint", "long", "ulong"])
@pytest.mark.parametrize("expression", INTEGER_FUNCTIONS)
def test_integer_functions(device, rng, element, expression):
    dtype = np.dtype(
        {"char": "i1", "ushort": "u2", "int": "i4", "uint": "u4", "long": "i8"}.get(element, "u8")
    )
    bits, limits = 8 * dtype.itemsize, np.iinfo(dtype)
    a, b = rng.integers(limits.min + 1, limits.max, (2, 200), dtype, endpoint=True)
    b >>= rng.integers(0, bits, 200).astype(dtype)
    expected = [
        INTEGER_FUNCTIONS[expression](int(x), int(y), bits) for x, y in zip(a, b, strict=True)
    ]
    if expression.startswith("extract") and dtype.kind == "i":
        expected = [(field ^ 16) - 16 for field in expected]
    if expression.startswith("madsat"):
        expected = [min(max(exact, limits.min), limits.max) for exact in expected]
    result = run_binary(device, element, expression, a, b)
    assert [int(value) % 2**bits for value in result] == [value % 2**bits for value in expected]


def test_shift_counts_are_masked(device):
    counts = np.arange(100, dtype=np.int32)
    result = run_binary(device, "int", "a << b", np.ones(100, np.int32), counts)
    np.testing.assert_array_equal(result, np.int32(1) << (counts % 32))


@pytest.mark.parametrize("element", ["int", "uint", "long", "short"])
def test_division_by_zero_does_not_trap(device, element):
    dtype = {"int": np.int32, "uint": np.uint32, "long": np.int64, "short": np.int16}[element]
    a = np.array([7, np.iinfo(dtype).min, 9, 12], dtype)
    b = np.array([0, -1, 0, 4]).astype(dtype)
    varying = run_binary(device, element, "a / b + a % b", a, b)
    uniform = run_binary(
        device, element, "a + 0 * (as[0] / bs[0] + as[1] % bs[1]) + (as[1] / bs[1] & 0)", a, b
    )
    assert varying[3] == 3
    assert uniform[3] == 12
    assert len(run_binary(device, element, "as[0] / bs[0] + as[1] / bs[1] + a / 0", a, b)) == 4


@pytest.mark.parametrize(
    ("element", "dtype"),
    [("int", np.int32), ("uint", np.uint32), ("char", np.int8), ("long", np.int64)],
)
def test_float_to_integer_saturates(device, element, dtype):
    library = compile_metal(f"""
        kernel void k(device float* x, device {element}* out, uint i [[thread_position_in_grid]]) {{
          out[i] = {element}(x[i]);
        }}""")
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    out = device.zeros(7, dtype)
    library.k(device.array([np.nan, np.inf, -np.inf, 1e30, 2.9, -2.9, -0.5], np.float32), out)
    assert device.numpy(out).tolist() == [0, high, low, high, 2, max(low, -2), 0]


def test_fast_maths_keeps_infinities_and_nans(device):
    body = """
        float masked = in[0] > 0 ? -INFINITY : 0;
        out[0] = exp(masked - in[0]); out[1] = isinf(masked); out[2] = isnan(masked * (in[0] - 1));
        out[3] = max(masked, in[1]); out[4] = round(in[4] * 0.5); out[5] = rint(in[4] * 0.5);
        out[6] = isinf(rsqrt(in[0] - 1)); out[7] = numeric_limits<half>::max() == MAXHALF;"""
    assert evaluate(device, body) == [0, 1, 1, 2, 3, 2, 1, 1]


def test_unmarked_parameters_take_the_lowest_free_index():
    library = compile_metal("""
        constant int BASE = 1;
        #define LANE thread_index_in_simdgroup
        [[kernel, max_total_threads_per_threadgroup(64)]] void k(
            device float* a, const device half4* b [[buffer(BASE - 1)]], constant int& c,
            threadgroup int* d, threadgroup float* e [[ threadgroup(0) ]],
            ushort lane [[LANE]]) {}""")
    found = [(p.name, p.kind, p.index, p.element, p.is_writable) for p in library.k.parameters]
    assert found == [
        ("a", "buffer", 1, "float32", True),
        ("b", "buffer", 0, "float16", False),
        ("c", "buffer", 2, "int32", False),
        ("d", "threadgroup_memory", 1, "int32", True),
        ("e", "threadgroup_memory", 0, "float32", True),
        ("lane", "builtin", 0, "uint16", False),
    ]
    assert library.k.parameters[1].type == "const device half4 *"


def test_template_kernels_by_host_name(device):
    library = compile_metal("""
        float negate(float x) { return -x; }
        float square(float x) { return x * x; }
        template <typename T, int Slot, float (*F)(float)>
        kernel void apply(device T* x [[buffer(Slot)]], uint i [[thread_position_in_grid]]) {
          x[i] = F(x[i]);
        }
        typedef decltype(apply<float, 0, negate>) apply_t;
        template [[host_name("negate" "_f32")]] kernel apply_t apply<float, 0, negate>;
        template [[host_name("square_f32")]] kernel apply_t apply<float, 1, square>;
        template [[host_name("square_f16")]] [[kernel]]
        decltype(apply<half, 0, square>) apply<half, 0, square>;""")
    assert library.kernel_names == ["negate_f32", "square_f32", "square_f16"]
    x, h = device.array([2, 3], np.float32), device.array([4], np.float16)
    library.square_f32(None, x)
    library.negate_f32(x)
    library.square_f16(h)
    assert device.numpy(x).tolist() == [-4, -9]
    assert device.numpy(h).tolist() == [16]


FUNCTION_CONSTANTS = """
    constant bool has_bias [[function_constant(0)]];
    static constant constexpr const short steps [[function_constant(1)]];
    constant float2 range [[function_constant(7)]];
    constant bool lacks_bias = !has_bias;
    constant float width = is_function_constant_defined(range) ? range.y - range.x : 1;
    constant float scale = width * steps;
    kernel void k(device float* out, constant float& bias [[function_constant(has_bias)]]) {
      out[0] = scale + (lacks_bias ? 0 : bias);
    }"""


def test_function_constants(device):
    library = compile_metal(FUNCTION_CONSTANTS)
    assert library.function_constants == {"has_bias": 0, "steps": 1, "range": 7}
    out = device.zeros(1)
    library.k(out, constants={0: False, 1: 3})
    assert device.numpy(out)[0] == 3
    library.k(out, 0.5, constants={"has_bias": True, "steps": 2, "range": (1, 5)})
    assert device.numpy(out)[0] == 8.5


@pytest.mark.parametrize(
    ("constants", "message"),
    [
        ({0: False}, r"needs function constant 1 \('steps'\)"),
        ({0: True, 1: 1}, r"argument 1 \('bias'.* is missing"),
        ({0: False, 1: 70000}, "70000 is not a value of type int16"),
        ({0: False, 1: 1, 2: 1}, "no function constant 2"),
        ({0: False, 1: 1, 7: (1, 2, 3)}, "has 2 component"),
    ],
)
def test_wrong_function_constants(device, constants, message):
    with pytest.raises(am.LaunchError, match=message):
        compile_metal(FUNCTION_CONSTANTS).k(device.zeros(1), constants=constants)


def test_atomics(device, rng):
    library = compile_metal("""
        kernel void k(const device int* x, device atomic_int* ints, device float* floats,
                      device atomic<ulong>* least, device uint* tickets,
                      uint i [[thread_position_in_grid]]) {
          atomic_fetch_add_explicit(ints + 0, x[i], memory_order_relaxed);
          atomic_fetch_max_explicit(ints + 1, x[i], memory_order_relaxed);
          atomic_fetch_xor_explicit(ints + 2 + i % 2, x[i], memory_order_relaxed);
          tickets[i] = atomic_fetch_add_explicit(ints + 4, 1, memory_order_relaxed);
          atomic_min_explicit(least, ulong(x[i] + 100) << 32, memory_order_relaxed);

          device atomic_float* sums = (device atomic_float*)floats;
          atomic_fetch_add_explicit(sums, x[i], memory_order_relaxed);
          float seen = atomic_load_explicit(sums + 1, memory_order_relaxed);
          while (!atomic_compare_exchange_weak_explicit(sums + 1, &seen, seen + 1,
                                                        memory_order_relaxed,
                                                        memory_order_relaxed)) {}
        }""")
    x = rng.integers(-99, 99, 5001).astype(np.int32)
    ints, floats = device.zeros(5, np.int32), device.zeros(2)
    least, tickets = device.array([2**63], np.uint64), device.zeros(5001, np.uint32)
    library.k(device.array(x), ints, floats, least, tickets)
    xor = np.bitwise_xor.reduce
    assert device.numpy(ints).tolist() == [x.sum(), x.max(), xor(x[::2]), xor(x[1::2]), 5001]
    assert device.numpy(floats).tolist() == [x.sum(), 5001]
    assert device.numpy(least)[0] == int(x.min() + 100) << 32
    np.testing.assert_array_equal(np.sort(device.numpy(tickets)), np.arange(5001))


def test_structs_unions_lambdas_and_tail_recursion(device):
    declarations = """
        union Bits { float real; uchar4 bytes; };
        struct Base { int id; };
        struct Cursor : Base { device float* at; float next() { return *at++; } };
        int gcd(int a, int b) { return b == 0 ? a : gcd(b, a % b); }"""
    body = """
        Bits bits = {.real = in[0]};
        Cursor cursors[2];
        cursors[0].at = in; cursors[1].at = in + 10;
        auto twice = [&](auto x) { return x + x; };
        array<float, 3> values = {in[0], in[1], in[2]};
        out[0] = bits.bytes.w;
        out[1] = cursors[int(in[0])].next() + cursors[int(in[0])].next();
        out[2] = twice(values[int(in[1])]);
        out[3] = gcd(in[11], in[17]);
        *(device Base*)(out + 4) = (Base){as_type<int>(in[4])};"""
    assert evaluate(device, body, declarations, 5) == [0x3F, 23, 6, 6, 5]


def test_large_structs_copy_whole(device, rng):
    library = compile_metal("""
        struct Record { half small; float values[100]; };
        kernel void k(const device Record* in, device Record* out,
                      uint i [[thread_position_in_grid]]) {
          Record record = in[i];
          record.values[i] = 0;
          out[i] = record;
        }""")
    records = rng.random((70, 101), np.float32)
    out = device.zeros((70, 101))
    library.k(device.array(records), out, threads=70)
    records[np.arange(70), 1 + np.arange(70)] = 0
    np.testing.assert_array_equal(device.numpy(out), records)


def test_defines_and_include_dirs(device, tmp_path):
    (tmp_path / "scale.h").write_text("constant float scale = FACTOR;")
    source = "#include <scale.h>\nkernel void k(device float* x) { x[0] = scale + ON; }"
    x = device.zeros(1)
    am.compile(source, include_dirs=[tmp_path], defines={"FACTOR": 2.5, "ON": True}).k(x)
    assert device.numpy(x)[0] == 3.5
    am.compile(source, include_dirs=tmp_path, defines=["FACTOR=4", "ON"]).k(x)
    assert device.numpy(x)[0] == 5


def test_table_of_threadgroup_pointers(device):
    body = """threadgroup float even[4], odd[4];
        threadgroup float* halves[] = {even, odd, odd + 2};
        halves[int(in[0])][3] = in[6];
        out[0] = halves[int(in[1])][1];"""
    assert evaluate(device, body)[0] == 7
