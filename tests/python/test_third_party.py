"""MLX's and ggml's own kernels, unmodified, against NumPy. `make test` fetches them.

MLX's package ships its softmax; for the norms and RoPE it has no source, so those are ggml's.
"""

import struct
from functools import cache
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import anymetal as am

SOURCES = Path(__file__).parents[2] / "build" / "third_party"
GGML = SOURCES / "ggml"
TYPES = {
    "float": (np.float32, 1e-5),
    "half": (np.float16, 2e-3),
    "bfloat": (ml_dtypes.bfloat16, 1e-2),
}


@cache
def mlx_softmax():
    source = "".join(
        f'#include "mlx/backend/metal/kernels/{name}.h"\n' for name in ("utils", "softmax")
    )
    for name in TYPES:
        for form in ("single_row", "looped"):
            source += f'instantiate_kernel("{form}_{name}", softmax_{form}, {name}, float)\n'
    return am.compile(source, include_dirs=[SOURCES], fast_math=False)


@cache
def ggml(name):
    return am.compile_file(
        GGML / "ggml-metal" / "kernels" / f"{name}.metal",
        include_dirs=[GGML, GGML / "ggml-metal"],
        defines=["GGML_METAL_HAS_BF16"],
    )


@pytest.mark.parametrize("name", TYPES)
@pytest.mark.parametrize("columns", [1, 37, 1000, 4096, 10007])
def test_mlx_softmax(device, rng, name, columns):
    dtype, tolerance = TYPES[name]
    x = rng.normal(0, 2, (5, columns)).astype(dtype)
    x[0, 1:] = -np.inf
    form, group = ("single_row", -(-columns // 128) * 32) if columns <= 4096 else ("looped", 1024)
    out = device.zeros(x.shape, dtype)
    mlx_softmax()[f"{form}_{name}"](
        device.array(x), out, columns, threads=5 * group, group_size=group
    )

    weights = np.exp(x.astype(float))
    expected = weights / weights.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(device.numpy(out).astype(float), expected, rtol=tolerance, atol=1e-7)


@pytest.mark.parametrize("norm", ["norm", "rms_norm"])
@pytest.mark.parametrize(("columns", "group"), [(5, 32), (333, 64), (4096, 1024), (1028, 96)])
def test_ggml_layer_and_rms_norm(device, rng, norm, columns, group):
    rows, width, epsilon = 7, 4 if columns % 4 == 0 else 1, 1e-5
    x = rng.normal(1, 2, (rows, columns)).astype(np.float32)
    weight, bias = rng.normal(size=(2, columns)).astype(np.float32)
    pitch = 4 * columns
    # The input, the weight and the bias each have extents and strides on three axes.
    extents, strides = [rows, 1, 1] + [1] * 6, [pitch] * 3 + [0] * 6
    arguments = struct.pack(
        "2i3Qf9i9Qf0Q", columns, columns // width, pitch, 0, 0, epsilon, *extents, *strides, 1
    )

    out = device.zeros(x.shape)
    ggml("norm")[f"kernel_{norm}_mul_add_f32{'_4' if width == 4 else ''}"](
        arguments,
        *map(device.array, (x, weight, bias)),
        out,
        threadgroups=rows,
        group_size=group,
        threadgroup_memory=[128],
    )

    centred = x.astype(float) - (
        x.mean(axis=1, keepdims=True, dtype=float) if norm == "norm" else 0
    )
    expected = centred / np.sqrt((centred**2).mean(axis=1, keepdims=True) + epsilon) * weight + bias
    np.testing.assert_allclose(device.numpy(out), expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("style", ["norm", "neox"])
@pytest.mark.parametrize(
    ("suffix", "dtype", "tolerance"), [("f32", np.float32, 1e-3), ("f16", np.float16, 4e-3)]
)
def test_ggml_rope(device, rng, style, suffix, dtype, tolerance):
    tokens, heads, size, rotated, base = 9, 3, 80, 64, 10000.0
    x = rng.normal(size=(tokens, heads, size)).astype(dtype)
    positions = rng.integers(0, 200, tokens).astype(np.int32)
    layout = (size, heads, tokens, 1, *x.strides[::-1], x.nbytes)
    arguments = struct.pack(
        "4i4Q4i4Q4i6f4i2?0Q", *layout, *layout, 0, rotated, 0, 4096, base, 1, 0, 1, 32, 1, *[0] * 6
    )

    out, on_device = device.zeros(x.shape, dtype), device.array(x)
    ggml("rope")[f"kernel_rope_{style}_{suffix}"](
        arguments,
        on_device,
        device.array(positions),
        on_device,
        out,
        threadgroups=(heads, tokens),
        group_size=size,
        constants={"FC_rope_is_back": False},
    )

    pairs = np.arange(rotated // 2)
    first, second = (2 * pairs, 2 * pairs + 1) if style == "norm" else (pairs, pairs + rotated // 2)
    expected = x.astype(float)
    turn = np.exp(1j * positions[:, None, None] * base ** (-2 * pairs / rotated))
    turned = (expected[..., first] + 1j * expected[..., second]) * turn
    expected[..., first], expected[..., second] = turned.real, turned.imag
    np.testing.assert_allclose(device.numpy(out), expected, atol=tolerance)


def test_all_of_ggml_parses():
    # The files named *_common are parts of the others.
    files = (GGML / "ggml-metal" / "kernels").glob("*.metal")
    assert (
        sum(len(ggml(file.stem).kernel_names) for file in files if "_common" not in file.stem)
        > 1200
    )


@pytest.mark.parametrize(
    "headers",
    [
        "unary_ops unary",
        "binary_ops binary binary_two",
        "reduce_utils reduce",
        "scan",
        "sort",
        "sdpa_vector",
        "steel/gemm/gemm steel/gemm/kernels/steel_gemm_fused",
        "steel/attn/kernels/steel_attention",
        "steel/gemm/gemm quantized_utils quantized",
    ],
)
def test_mlx_headers_parse(headers):
    source = "".join(
        f'#include "mlx/backend/metal/kernels/{name}.h"\n' for name in ["utils", *headers.split()]
    )
    assert am.compile(source + "kernel void k() {}", include_dirs=[SOURCES]).kernel_names == ["k"]
