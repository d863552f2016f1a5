"""Whatever the source, the caller gets a library or a `CompileError`."""

import random

import numpy as np
import pytest

import anymetal as am
from helpers import PREAMBLE, compile_metal

GOOD = (
    PREAMBLE
    + """#define SCALE(x) \\
  ((x) * 2.0h)
template <typename T> T twice(thread T& x) { return SCALE(x); }
kernel void k(device float4* x [[buffer(0)]], uint i [[thread_position_in_grid]]) {
  threadgroup float tile[32];
  float4 v = x[i];
  tile[i % 32] = simd_sum(v.x);
  x[i].xy = twice(v).zw;
}
"""
)


def test_error_has_file_line_and_caret(tmp_path):
    (tmp_path / "helper.h").write_text("\nfloat f(device float* x) {\n  return x.size;\n}\n")
    (tmp_path / "main.metal").write_text('#include "helper.h"\n')
    with pytest.raises(am.CompileError) as caught:
        am.compile_file(tmp_path / "main.metal")
    error = caught.value
    assert (error.file, error.line, error.column) == (str(tmp_path / "helper.h"), 3, 11)
    assert "'device float *'" in str(error)
    assert "return x.size;\n      |          ~^" in str(error)


def test_error_inside_our_headers_is_blamed_on_the_caller():
    with pytest.raises(am.CompileError, match="8 by 8") as caught:
        compile_metal("kernel void k() {\n  simdgroup_matrix<float, 4, 4> m;\n}")
    assert (caught.value.file, caught.value.line) == ("<source>", 4)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + GOOD.encode(),
        GOOD.replace("\n", "\r\n").encode(),
        ("// größe → 大小\n" + GOOD).encode(),
        ("// größe\n" + GOOD).encode("latin-1"),
        GOOD.rstrip().replace("  ", "\t").encode(),
    ],
    ids=["bom", "crlf", "utf8", "latin1", "tabs"],
)
def test_source_as_editors_save_it(tmp_path, saved):
    (tmp_path / "k.metal").write_bytes(saved)
    for library in (
        am.compile_file(tmp_path / "k.metal"),
        am.compile(saved.decode(errors="replace")),
    ):
        x = np.array([0, 0, 3, 4], np.float32)
        library.k(x, threads=1)
        assert x.tolist() == [6, 8, 3, 4]


def doubling(line, levels):
    return "\n".join(line.format(n=level + 1, m=level) for level in range(levels))


REFUSED = {
    "double": ("kernel void k() { double x; }", "'double' is not supported"),
    "result": ("kernel int k() { return 0; }", "must return void"),
    "by value": ("kernel void k(int n) {}", "must point or refer to"),
    "misspelled": (
        "kernel void k(uint i [[thread_position_in_gird]]) {}",
        "in_gird.* not supported",
    ),
    "builtin type": (
        "kernel void k(float i [[thread_position_in_grid]]) {}",
        "needs uint or ushort",
    ),
    "index": ("kernel void k(device int* a [[buffer(31)]]) {}", "from 0 to 30"),
    "taken": (
        "kernel void k(device int* a [[buffer(1)]], device int* b [[buffer(1)]]) {}",
        "is taken",
    ),
    "twice": ("kernel void k() {} kernel void k(device int*) {}", "already a kernel named 'k'"),
    "constant": ("kernel void k(constant int& n) { n = 1; }", "cannot assign"),
    "assembly": ('kernel void k() { asm("ud2"); }', "assembly is not supported"),
    "undefined": ("int f(int); kernel void k(device int* x) { *x = f(1); }", "'f'.* not defined"),
    "libc": ('extern "C" void abort(); kernel void k() { abort(); }', "'abort'.* not defined"),
    "recursion": (
        """int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); }
           kernel void k(device int* x) { *x = f(*x); }""",
        "'f' is recursive",
    ),
    "pointer call": ("kernel void k(device ulong* x) { ((void (*)())*x)(); }", "function pointer"),
    "private": (
        "kernel void k(device int* x) { int a[1 << 28]; a[x[0]] = 1; x[1] = a[x[2]]; }",
        "bytes of private memory",
    ),
    "variable length": ("kernel void k(device int* x) { int a[*x]; }", "variable length"),
    "missing": ('#include "absent.h"', "not found"),
    "endless file": ('#include "/dev/zero"', "cannot open"),
    "itself": ("#include __FILE__", "too deeply"),
    "templates": ("template <int N> struct S : S<N + 1> {}; S<0> s;", "maximum depth"),
    "brackets": ("int x = " + "(" * 10000 + "1" + ")" * 10000 + ";", "nesting"),
    "stack": ("int x = " + "!" * 2_000_000 + "1;", "gave up"),
    "macros": (
        "#define M0 1,\n" + doubling("#define M{n} M{m} M{m}", 60) + "\nint x[] = {M60};",
        "too many tokens",
    ),
    "calls": (
        "void f0(device int* x) { x[*x] = 1; }\n"
        + doubling("void f{n}(device int* x) {{ f{m}(x); f{m}(x); }}", 60)
        + "\nkernel void k(device int* x) { f60(x); }",
        "once inlined",
    ),
    "binary": ("\0\1\2\xff" * 100, "error"),
    "vast": (" " * (65 << 20), "larger than 64 MiB"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refused_with_its_reason(case):
    source, message = REFUSED[case]
    with pytest.raises(am.CompileError, match=message):
        am.compile(source).emit_code("k", "asm")


def test_debug_pragmas_are_inert():
    assert (
        am.compile("#pragma clang __debug crash\n#pragma clang __debug overflow_stack").kernel_names
        == []
    )


def test_unreadable_files(tmp_path):
    (tmp_path / "wide.metal").write_text(GOOD, "utf-16")
    for name, message in [
        ("absent.metal", "No such file"),
        ("", "directory"),
        ("wide.metal", "UTF-16"),
    ]:
        with pytest.raises(am.CompileError, match=message):
            am.compile_file(tmp_path / name)


def test_mangled_source_never_ends_the_process():
    shuffler = random.Random(0)
    words = GOOD.replace("(", " ( ").replace("[[", " [[ ").split(" ")
    refused = 0
    for _ in range(150):
        mangled = list(words)
        for _ in range(shuffler.randint(1, 3)):
            mangled[shuffler.randrange(len(words))] = shuffler.choice([*words, ""])
        try:
            library = am.compile(" ".join(mangled))
            assert all(library.emit_code(name, "asm") for name in library.kernel_names)
        except am.CompileError as error:
            refused += "error" in str(error)
    assert refused > 100
