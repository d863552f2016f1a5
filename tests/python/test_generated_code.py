"""The code is what a person would have written: vectors on the CPU, wide accesses on a GPU."""

import os
import platform
import shutil
import subprocess
import sys

import pytest

import anymetal as am
from helpers import compile_metal
from random_kernels import generate

on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="reads x86 assembly")


def code_for(form, body, element="float", **options):
    library = compile_metal(f"""
        kernel void k(const device {element}* x, device {element}* out, constant uint& n,
                      uint2 p [[thread_position_in_grid]]) {{ {body} }}""")
    return library.emit_code("k", form, **options)


@on_x86
@pytest.mark.parametrize(
    ("body", "element", "group_size"),
    [
        ("if (p.x > 0 && p.x < n) out[p.x] = x[p.x - 1] * x[p.x + 1];", "float", 256),
        ("out[p.y * n + p.x] = x[p.y * n] * x[p.x];", "float", (16, 16)),
        ("out[p.x] = x[p.x].wzyx * x[p.x];", "float4", 64),
        ("out[p.x] = x[p.x % n] * x[p.x / n];", "float", 64),
        (
            "x += p.x; float s = 1; for (uint i = 0; i < n; ++i, x += n) s *= *x; out[p.x] = s;",
            "float",
            64,
        ),
        (
            "float a[500]; for (uint i = 0; i < n; ++i) a[i] = x[p.x] * i; out[p.x] = a[n / 2];",
            "float",
            64,
        ),
    ],
)
def test_regular_accesses_need_no_gather(body, element, group_size):
    assembly = code_for("asm", body, element, group_size=group_size)
    assert "mulps" in assembly
    assert "mulss" not in assembly
    assert "gather" not in assembly
    assert "scatter" not in assembly


def test_vector_classes_become_wide_accesses_on_a_gpu():
    ptx = code_for("ptx", "out[p.x] = x[p.x] * x[p.x];", "float4")
    assert ptx.count("ld.global") == 1
    assert ptx.count("st.global") == 1
    assert ".v4.b32" in ptx or ".v2.b64" in ptx


@pytest.mark.parametrize(("element", "instruction"), [("half4", "f16x2"), ("bfloat4", "bf16x2")])
def test_16_bit_vectors_use_packed_arithmetic_on_a_gpu(element, instruction):
    assert instruction in code_for("ptx", "out[p.x] = x[p.x] * x[p.x + n];", element)


def test_only_divergent_collectives_cost_votes():
    assert "vote" not in code_for("ptx", "if (n > 3) out[p.x] = simd_sum(x[p.x]);")
    assert "vote" in code_for("ptx", "if (p.x < n) out[p.x] = simd_sum(x[p.x]);")


@pytest.mark.skipif(not shutil.which("ptxas"), reason="needs the CUDA toolkit's ptxas")
@pytest.mark.parametrize("seed", range(8))
def test_ptx_assembles_with_no_gpu(seed, tmp_path):
    case = generate(seed)
    ptx = am.compile(case.source).emit_code(
        "random_kernel", "ptx", group_size=case.launch.group_size
    )
    (tmp_path / "k.ptx").write_text(ptx)
    subprocess.run(["ptxas", "-arch=sm_90", "k.ptx", "-o", "k.cubin"], cwd=tmp_path, check=True)
    assert (tmp_path / "k.cubin").stat().st_size > 0


@on_x86
def test_suite_passes_with_avx2_alone(request):
    settings = {**os.environ, "ANYMETAL_CPU": "haswell", "ANYMETAL_TEST_SEEDS": "100:120"}
    files = [
        request.path.with_name(f"test_{name}.py")
        for name in ("random_kernels", "guards", "execution")
    ]
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-k", "cpu", *files]
    result = subprocess.run(command, env=settings, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-3000:]
