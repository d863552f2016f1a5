"""Where MSL is not C++: each place that the front end adapts or reaches into Clang for."""

import ml_dtypes
import numpy as np
import pytest

import anymetal as am
from helpers import compile_metal, evaluate

THREAD_AND_DEVICE_PAIRS = {
    "templates": """
        template <typename T> int which(thread T*) { return 1; }
        template <typename T> int which(const device T*) { return 2; }""",
    "functions": """
        int which(thread float*) { return 1; }
        int which(const device float*) { return 2; }""",
    "mixed": """
        template <typename T> int which(thread T*) { return 1; }
        int which(const device float*) { return 2; }""",
    "methods": """
        struct Chooser {
          template <typename T> int operator()(thread T*) const constant { return 1; }
          template <typename T> int operator()(const device T*) const constant { return 2; }
        };
        constant Chooser which = {};""",
    "constructors": """
        template <typename T> struct Holder {
          int chosen;
          Holder(thread T*) : chosen(1) {}
          Holder(const device T*) : chosen(2) {}
        };
        #define which(p) Holder<float>(p).chosen""",
}


@pytest.mark.parametrize("pair", THREAD_AND_DEVICE_PAIRS)
def test_thread_overload_never_takes_a_device_pointer(device, pair):
    body = "float local[2] = {}; out[0] = which(local); out[1] = which(in);"
    assert evaluate(device, body, THREAD_AND_DEVICE_PAIRS[pair], 2) == [1, 2]


def test_thread_reference_overload_never_takes_device_memory(device):
    declarations = """
        template <typename T> int which(thread T&) { return 1; }
        template <typename T> int which(const device T&) { return 2; }
        float twice(const thread float& x) { return 2 * x; }"""
    body = "float x = 0; out[0] = which(x); out[1] = which(in[0]); out[2] = twice(in[2] + 1);"
    assert evaluate(device, body, declarations, 3) == [1, 2, 8]


@pytest.mark.parametrize(
    "statement",
    [
        "thread float* p = data;",
        "thread float* p; p = data + 1;",
        "thread float& r = data[0];",
        "auto p = (thread float*)data;",
        "auto& r = reinterpret_cast<thread int&>(data[0]);",
        "float x; auto p = (device float*)&x;",
        "threadgroup float* p = data;",
        "takes_thread(data);",
    ],
)
def test_pointer_cannot_cross_address_spaces(statement):
    with pytest.raises(am.CompileError, match=r"address space|cannot initialize") as caught:
        compile_metal(f"""void takes_thread(thread float*) {{}}
            kernel void k(device float* data) {{
              {statement}
            }}""")
    assert caught.value.line == 5


@pytest.mark.parametrize("own", ["thread", ""])
@pytest.mark.parametrize("const", ["const", ""])
def test_methods_overload_on_address_space(device, own, const):
    declarations = f"""
        struct S {{
          float value;
          int which() {const} {own} {{ return 1; }}
          int which() {const} device {{ return 2; }}
          int which() {const} threadgroup;
          int which() const constant {{ return 4; }}
          operator float() const {own} {{ return 1; }}
          operator float() const device {{ return 2; }}
          operator float() const threadgroup {{ return 3; }}
        }};
        int S::which() {const} threadgroup {{ return 3; }}
        constant S fixed = {{0}};"""
    body = f"""
        {const} S local = {{0}};
        threadgroup S shared;
        device S& remote = *(device S*)in;
        out[0] = local.which(); out[1] = remote.which(); out[2] = shared.which();
        out[3] = fixed.which(); out[4] = local; out[5] = remote; out[6] = shared;"""
    assert evaluate(device, body, declarations, 7) == [1, 2, 3, 4, 1, 2, 3]


def test_partial_specialisations_differ_by_address_space(device):
    declarations = """
        template <typename T> struct Space;
        template <typename T> struct Space<thread T*> { enum { value = 1 }; };
        template <typename T> struct Space<device T*> { enum { value = 2 }; };
        template <typename T> struct Space<constant T*> { enum { value = 3 }; };
        static_assert(is_same_v<remove_addrspace_t<device float>, float>, "");
        static_assert(is_same_v<thread int*, decltype(&declval<thread int&>())>, "");"""
    body = """out[0] = Space<thread int*>::value; out[1] = Space<decltype(in)>::value;
              out[2] = Space<constant half*>::value;"""
    assert evaluate(device, body, declarations, 3) == [1, 2, 3]


@pytest.mark.parametrize("in_template", [False, True])
def test_nested_swizzles_write_through(device, in_template):
    declarations = f"""
        {"template <typename V>" if in_template else "using V = float4;"}
        V change(V v, int one) {{
          v.xy[0] = 10;
          v.wz[one] += 20;
          v.xy.y = 5;
          v.rgba.abgr.x *= 2;
          return v;
        }}"""
    body = "*(device float4*)out = change(*(device float4*)in, int(in[0]));"
    assert evaluate(device, body, declarations, 4) == [10, 5, 23, 8]


def test_swizzles_read_assign_and_copy(device):
    body = """
        device float4* v = (device float4*)in;
        auto copy = v->zyx;
        copy.x = 0;
        v[1].xw = v->wx;
        v[1].yz += float2(10, 20);
        *(device float4*)out = v[1];
        *(device float4*)(out + 4) = float4(copy.xy, (v[0] + 1).ww);"""
    assert evaluate(device, body) == [4, 16, 27, 1, 0, 2, 5, 5]


@pytest.mark.parametrize("statement", ["v.xx = 1;", "v.z = 1;", "v.xg;", "float3(1, 2);"])
def test_bad_vector_code_is_refused(statement):
    with pytest.raises(am.CompileError, match=r"setter|no member|needs 3 components"):
        compile_metal(f"kernel void k() {{ float2 v; {statement} }}")


def test_members_named_like_swizzles_stay_members(device):
    declarations = "struct Pair { float2 xy; float r; };"
    body = "Pair p = {float2(1, 2), 3}; p.xy.x = 5; p.xy[1] += p.r; *(device float2*)out = p.xy;"
    assert evaluate(device, body, declarations, 2) == [5, 5]


def test_volatile_vectors(device):
    body = """
        volatile threadgroup float4 shared[2];
        shared[0] = *(device float4*)in;
        shared[1] = shared[0];
        shared[1] += 1;
        shared[1].x = 9;
        *(device float4*)out = shared[1];"""
    assert evaluate(device, body, count=4) == [9, 3, 4, 5]


def test_vector_element_keeps_its_address_space(device):
    declarations = "int which(thread float&) { return 1; } int which(device float&) { return 2; }"
    body = """
        device float4& remote = *(device float4*)in;
        float4 local = remote;
        device float* third = &remote[2];
        out[0] = which(local[1]); out[1] = which(remote[1]); out[2] = which(remote.y);
        out[3] = *third;"""
    assert evaluate(device, body, declarations, 4) == [1, 2, 2, 3]


def test_conditional_between_address_spaces_keeps_the_whole_object(device):
    declarations = """
        struct Complex {
          float real, imaginary;
          operator float() const thread { return real; }
          operator float() const device { return real; }
        };"""
    body = """
        Complex local = {8, 9};
        device Complex* remote = (device Complex*)in;
        Complex a = in[0] > 0 ? remote[1] : local, b = in[0] < 0 ? remote[1] : local;
        out[0] = a.real; out[1] = a.imaginary; out[2] = b.real; out[3] = b.imaginary;"""
    assert evaluate(device, body, declarations, 4) == [3, 4, 8, 9]


def test_casts_between_half_and_bfloat(device):
    declarations = (
        "template <typename To, typename From> To to(From x) { return static_cast<To>(x); }"
    )
    body = """
        half h = in[2];
        bfloat b = bfloat(in[4]);
        out[0] = bfloat(h); out[1] = (half)b; out[2] = static_cast<half>(b); out[3] = to<bfloat>(h);
        out[4] = half2(bfloat2(b, 1.5bf)).y;"""
    assert evaluate(device, body, declarations, 5) == [3, 5, 5, 3, 1.5]


def test_float_does_not_convert_to_a_bfloat_parameter(device):
    declarations = """
        int which(bfloat, bfloat) { return 1; }
        int which(float, float) { return 2; }"""
    body = """bfloat b = bfloat(in[0]);
              out[0] = which(b, b); out[1] = which(b, in[0]); out[2] = which(b, 0);"""
    assert evaluate(device, body, declarations, 3) == [1, 2, 1]
    with pytest.raises(am.CompileError, match="bfloat does not convert to half"):
        compile_metal("half product(bfloat a, half b) { return a * b; }")


def test_literals_are_floats_even_in_templates(device):
    declarations = "template <typename T> int size() { return sizeof(T(1) * 0.5); }"
    body = """out[0] = sizeof(1.0); out[1] = size<float>(); out[2] = sizeof(1.0h);
              out[3] = 0x1.8p1h;
              out[4] = sizeof(2.5bf); out[5] = 0xbf; out[6] = 1e1; out[7] = 2h;"""
    assert evaluate(device, body, declarations) == [4, 4, 2, 3, 2, 191, 10, 2]


@pytest.mark.parametrize(("name", "dtype"), [("half", np.float16), ("bfloat", ml_dtypes.bfloat16)])
def test_each_16_bit_operation_rounds(device, rng, name, dtype):
    library = compile_metal(f"""
        kernel void k(device {name}* a, device {name}* b, device {name}* out,
                      uint i [[thread_position_in_grid]]) {{
          out[i] = (a[i] + b[i]) - b[i] + {name}(a[i] < b[i]);
        }}""")
    a, b = rng.normal(size=999).astype(dtype), rng.normal(0, 100, size=999).astype(dtype)
    out = device.zeros(999, dtype)
    library.k(device.array(a), device.array(b), out)
    np.testing.assert_array_equal(device.numpy(out), (a + b) - b + (a < b).astype(dtype))


def test_words_that_only_other_languages_reserve(device):
    body = """int concept = 1, requires = 2, local = 3, global = 4, co_await = 5, generic = 6;
              out[0] = concept + requires + local + global + co_await + generic;"""
    assert evaluate(device, body, count=1) == [21]


def test_array_parameters_and_static_members_in_constant_space(device):
    declarations = """
        template <typename T> struct Table {
          static constant T first;
          static constexpr constant T second = 2;
        };
        template <typename T> constant T Table<T>::first = 1;
        template <typename T> constexpr constant T Table<T>::second;
        template <typename T> constexpr constant T third = 3;
        constant int steps[3] = {10, 20, 30};
        int pick(constant int values[3], int i) { return values[i]; }"""
    body = """out[0] = Table<int>::first; out[1] = Table<int>::second; out[2] = third<float>;
              out[3] = pick(steps, in[1]);"""
    assert evaluate(device, body, declarations, 4) == [1, 2, 3, 30]


def test_threadgroup_variables_may_have_initialisers_and_constructors(device):
    library = compile_metal("""
        struct Counter { int value; Counter() threadgroup : value(-1) {} };
        kernel void k(device int* out, uint t [[thread_position_in_threadgroup]],
                      uint i [[thread_position_in_grid]]) {
          threadgroup int zeros[64] = {0}, pair[2] = {5, 6}, *alias = zeros;
          threadgroup Counter counters[64];
          counters[t].value = t;
          alias[t] += pair[t % 2];
          threadgroup_barrier(mem_flags::mem_threadgroup);
          out[i] = zeros[63 - t] + counters[63 - t].value;
        }""")
    out = device.zeros(256, np.int32)
    library.k(out, group_size=64)
    mirrored = 63 - np.arange(256) % 64
    np.testing.assert_array_equal(device.numpy(out), 5 + mirrored % 2 + mirrored)


def test_math_mode_pragma_forbids_contraction(device):
    source = """{}
        kernel void k(device float* x) {{ x[2] = x[0] * x[0] + x[1]; }}"""
    values = [1 + 2**-12, -(1 + 2**-11), 7]
    x = device.array(values, np.float32)
    compile_metal(source.format("#pragma METAL fp contract(off)")).k(x, threads=1)
    assert device.numpy(x)[2] == 0


AS_IN_METAL = {
    "specialisation on bfloat": (
        """template <typename T> float f(T) { return 1; }
        template <> float f<bfloat>(bfloat) { return 2; }
        template <typename T> struct S { float g(T) { return 1; } };
        template <> float S<bfloat>::g(bfloat) { return 20; }""",
        "f(1.0bf) + S<bfloat>().g(1.0bf)",
        22,
    ),
    "specialisation on a thread pointer": (
        """template <typename T> float f(T) { return 1; }
        template <> float f<thread float*>(thread float*) { return 2; }
        template <typename T> float g(thread T*) { return 1; }
        template <> float g<float>(thread float*) { return 20; }
        float both() { float x; return f(&x) + g(&x); }""",
        "both()",
        22,
    ),
    "C++17 aggregate": ("struct S { int a, b; S() = default; };", "S{1, 2}.b", 2),
    "constructor named by a template-id": (
        "template <typename T> struct S { T v = 3; S<T>() = default; S<T>() device = default; };",
        "S<int>().v",
        3,
    ),
    "packed struct": (
        "struct __attribute__((packed)) S { half a; packed_float3 b; float2 c; };",
        "sizeof(S) + 100 * alignof(packed_float3)",
        422,
    ),
    "literal shift": ("", "(0xffu >> 32) + (1 << 33)", 257),
    "literal conversion": ("", "short(1e9f)", 32767),
    "type of a component": ("float4 get();", "is_same_v<decltype(get().x), float>", 1),
    "packed or unpacked": ("", "(in[0] > 0 ? packed_float3(2) : float3(3)).y", 2),
    "int8_t is not char": ("", "1 + is_same_v<char, int8_t>", 1),
    "chain of computed constants": (
        """constant float a = sqrt(4.0f);
        constant float b = a * 2;
        template <int N> constant float scaled = b * N;
        constant float c = scaled<2> + 1;
        constant float d = c + 1;""",
        "d + scaled<100>",
        410,
    ),
    "length of a long half vector": ("", "length(half4(300 * in[0]))", 600),
    "square": ("", "int(pow(in[9], 2))", 100),
    "assert": ("float f(float x) { assert(x > 0); return x; }", "f(in[1])", 2),
    "names shared with the host": (
        "#include <simd/simd.h>\nstruct S { matrix_float3x2 m; simd_ushort4 v; simd::float2 f; };",
        "sizeof(S)",
        40,
    ),
    "limits of a user's type": (
        """struct S { int v; };
        template <> struct metal::_numeric_limits_impl<S> { static S max() { return {7}; } };""",
        "numeric_limits<S>::max().v + vec_elements<half3>::value",
        10,
    ),
}


@pytest.mark.parametrize("case", AS_IN_METAL)
def test_means_what_it_does_in_metal(device, case):
    declarations, expression, expected = AS_IN_METAL[case]
    assert evaluate(device, f"out[0] = {expression};", declarations, 1) == pytest.approx([expected])


def test_builtins_at_program_scope(device):
    library = compile_metal("""
        uint3 position [[thread_position_in_grid]];
        const ushort2 group [[threadgroup_position_in_grid]];
        constant uint lane [[thread_index_in_simdgroup]];
        uint describe() { return 100 * group.y + lane; }
        kernel void k(device uint* out) { out[position.y * 5 + position.x] = describe(); }""")
    out = device.zeros(20, np.uint32)
    library.k(out, threads=(5, 4), group_size=(5, 2))
    assert device.numpy(out).tolist() == [*range(10), *range(100, 110)]


def test_buffer_at_program_scope_is_refused():
    with pytest.raises(am.CompileError, match="not supported at program scope"):
        am.compile("device float* data [[buffer(0)]];")
