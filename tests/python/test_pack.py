"""Pack and unpack functions, against the specification's conversion rules in NumPy."""

import numpy as np
import pytest

from helpers import compile_metal

WIDTHS = {"4x8": [8] * 4, "2x16": [16] * 2, "10a2": [10, 10, 10, 2], "565": [5, 6, 5]}
FORMATS = [f"unorm{layout}" for layout in WIDTHS] + ["snorm4x8", "snorm2x16", "snorm10a2"]
COUNT = 500


def round_trip(device, element, packed, unpacked, x):
    length = x.shape[1]
    library = compile_metal(f"""
        kernel void k(device uint* words, device packed_float{length}* x,
                      uint i [[thread_position_in_grid]]) {{
          words[i] = pack_{element}_to_{packed}({element}{length}(x[i]));
          x[i] = float{length}(unpack_{unpacked}_to_{element}(words[i]));
        }}""")
    words, values = device.zeros(COUNT, np.uint32), device.array(x.copy())
    library.k(words, values)
    return device.numpy(words).astype(np.int64), device.numpy(values)


@pytest.mark.parametrize(("element", "dtype"), [("float", np.float32), ("half", np.float16)])
@pytest.mark.parametrize("name", FORMATS)
def test_normalised_formats(device, rng, name, element, dtype):
    widths, is_signed = np.array(WIDTHS[name[5:]]), name.startswith("s")
    x = rng.uniform(-1.2, 1.2, (COUNT, len(widths))).astype(dtype).astype(np.float32)
    x[:3, 0] = np.nan, np.inf, -np.inf
    words, values = round_trip(device, element, name, name, x)

    largest = (2 ** (widths - is_signed) - 1).astype(np.float32)
    codes = np.rint(np.clip(np.nan_to_num(x), -int(is_signed), 1) * largest)
    fields = (codes.astype(np.int64) % 2**widths) << (np.cumsum(widths) - widths)
    np.testing.assert_array_equal(words, fields.sum(axis=1))
    np.testing.assert_allclose(values, codes / largest, rtol=np.finfo(dtype).eps)


def test_srgb(device, rng):
    x = (rng.random((COUNT, 4)) ** 3).astype(np.float32)
    words, values = round_trip(device, "float", "srgb_unorm4x8", "unorm4x8_srgb", x)

    stored = (words[:, None] >> [0, 8, 16, 24] & 255) / 255
    encoded = np.where(x < 0.0031308, 12.92 * x, 1.055 * x ** (1 / 2.4) - 0.055)
    decoded = np.where(stored <= 0.04045, stored / 12.92, ((stored + 0.055) / 1.055) ** 2.4)
    encoded[:, 3], decoded[:, 3] = x[:, 3], stored[:, 3]
    np.testing.assert_allclose(stored, encoded, atol=0.501 / 255)
    np.testing.assert_allclose(values, decoded, rtol=1e-5)
