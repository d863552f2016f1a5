"""`metal_kernel`, with the calls of MLX's documentation."""

import ml_dtypes
import numpy as np
import pytest
import torch

import anymetal as am


def launch_for(array, **more):
    size = int(np.prod(array.shape))
    shapes = {"output_shapes": [array.shape], "output_dtypes": [array.dtype]}
    return {"grid": (size, 1, 1), "threadgroup": (256, 1, 1), **shapes, **more}


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(np.float32, 1e-6), (np.float16, 1e-3), (ml_dtypes.bfloat16, 1e-2)]
)
def test_templates_and_types(device, rng, dtype, tolerance):
    kernel = am.metal_kernel(
        name="scaled_exp",
        input_names=["inp", "factor"],
        output_names=["out"],
        header="template <typename T> T negated(T x) { return -x; }",
        source="""uint i = thread_position_in_grid.x;
                  T value = metal::exp(inp[i]);
                  out[i] = T((NEGATE ? negated(value) : value) * factor * N);""",
    )
    values = rng.normal(size=(7, 50)).astype(dtype)
    x = device.array(values)
    (out,) = kernel(
        inputs=[x, 0.25], **launch_for(x, template=[("T", x.dtype), ("N", 8), ("NEGATE", True)])
    )
    assert type(out) is type(x)
    np.testing.assert_allclose(
        device.numpy(out).astype(float), -2 * np.exp(values.astype(float)), rtol=tolerance
    )


@pytest.mark.parametrize("contiguous", [True, False])
def test_shapes_and_strides(device, contiguous):
    kernel = am.metal_kernel(
        "gather",
        ["inp"],
        ["out", "steps"],
        """uint i = thread_position_in_grid.x;
           out[i] = inp[elem_to_loc(i, inp_shape, inp_strides, inp_ndim)];
           if (i < 2) steps[i] = inp_strides[i];""",
        ensure_row_contiguous=contiguous,
    )
    values = np.arange(60, dtype=np.float32).reshape(6, 10)
    x = device.array(values)[::2, 1:].T
    options = launch_for(x, output_shapes=[x.shape, (2,)], output_dtypes=[x.dtype, "int64"])
    out, steps = kernel(inputs=[x], **options)
    np.testing.assert_array_equal(device.numpy(out), values[::2, 1:].T)
    assert device.numpy(steps).tolist() == ([3, 1] if contiguous else [1, 20])


def test_atomic_outputs_and_init_value(device):
    kernel = am.metal_kernel(
        "count",
        ["keys", "weights"],
        ["totals"],
        """uint key = keys[thread_position_in_grid.x];
           constant float* small = weights;
           atomic_fetch_add_explicit(&totals[key], small[key], memory_order_relaxed);""",
        atomic_outputs=True,
    )
    keys = device.array(np.arange(900) % 3, np.int32)
    (totals,) = kernel(
        inputs=[keys, [1.0, 2.0, 3.0]],
        output_shapes=[(3,)],
        output_dtypes=[torch.float32],
        grid=(900, 1, 1),
        threadgroup=(4096, 1, 1),
        init_value=5,
    )
    assert device.numpy(totals).tolist() == [305, 605, 905]


def test_errors_point_into_the_body():
    x = np.zeros(8, np.float32)
    with pytest.raises(am.CompileError, match="undeclared identifier 'nothing'") as caught:
        am.metal_kernel("broken", ["x"], ["y"], "y[0] = 1;\ny[1] = nothing;")(
            inputs=[x], **launch_for(x)
        )
    assert (caught.value.file, caught.value.line) == ("<broken>", 2)


def test_wrong_calls():
    kernel = am.metal_kernel("copy", ["x"], ["y"], "y[0] = x[0];")
    x = np.zeros(8, np.float32)
    with pytest.raises(am.LaunchError, match="'copy': inputs needs one entry"):
        kernel(inputs=[x, x], **launch_for(x))
    with pytest.raises(am.LaunchError, match="'x' has type float64"):
        kernel(inputs=[x.astype(float)], **launch_for(x))
    with pytest.raises(am.Error, match="not a valid name"):
        am.metal_kernel('a")]] void b(', ["x"], ["y"], "")
