"""Float math functions against NumPy float64, within the bounds of MSL tables 8.1 and 8.2."""

import numpy as np
import pytest

import anymetal as am

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COUNT = 4096
MODES = ["precise", "fast"]
SMALLEST_NORMAL = 2.0**-126
LARGEST = float(np.finfo(np.float32).max)
SPECIALS = np.float32([0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2, 3, -3, np.inf, -np.inf, np.nan])


def sinpi(x):
    return np.where(x % 1 == 0, np.copysign(0, x), np.sin(np.pi * np.fmod(x, 2)))


def cospi(x):
    return np.where(x % 1 == 0.5, 0.0, np.cos(np.pi * np.fmod(x, 2)))


def powr(x, y):
    return np.exp2(y * np.log2(x))


# Name: (reference, precise bound in ulps, the interval that deserves dense sampling).
UNARY = {
    "exp": (np.exp, 4, (-105, 90)),
    "exp2": (np.exp2, 4, (-152, 129)),
    "exp10": (lambda x: 10.0**x, 4, (-46, 39)),
    "log": (np.log, 4, (0, 4)),
    "log2": (np.log2, 4, (0, 4)),
    "log10": (np.log10, 4, (0, 4)),
    "sin": (np.sin, 4, (-1e5, 1e5)),
    "cos": (np.cos, 4, (-1e5, 1e5)),
    "tan": (np.tan, 6, (-100, 100)),
    "sinpi": (sinpi, 4, (-4, 4)),
    "cospi": (cospi, 4, (-4, 4)),
    "tanpi": (lambda x: sinpi(x) / cospi(x), 6, (-4, 4)),
    "asin": (np.arcsin, 4, (-1, 1)),
    "acos": (np.arccos, 4, (-1, 1)),
    "atan": (np.arctan, 5, (-4, 4)),
    "sinh": (np.sinh, 4, (-90, 90)),
    "cosh": (np.cosh, 4, (-90, 90)),
    "tanh": (np.tanh, 5, (-10, 10)),
    "asinh": (np.arcsinh, 4, (-4, 4)),
    "acosh": (np.arccosh, 4, (1, 4)),
    "atanh": (np.arctanh, 5, (-1, 1)),
}
POWERS = {"pow": np.power, "powr": powr}

# Kernel name: the statement that computes `result` from `x` and `y`.
STATEMENTS = {
    **{name: f"result = MODE::{name}(x);" for name in [*UNARY, "ilogb"]},
    **{name: f"result = MODE::{name}(x, y);" for name in [*POWERS, "atan2", "fmod", "nextafter"]},
    "ldexp": "result = MODE::ldexp(x, int(y));",
    "frexp_significand": "int exponent; result = MODE::frexp(x, exponent);",
    "frexp_exponent": "int exponent; MODE::frexp(x, exponent); result = exponent;",
}
KERNEL = """
kernel void {mode}_{name}(device const float* xs, device const float* ys, device float* out,
                          uint i [[thread_position_in_grid]]) {{
  float x = xs[i], y = ys[i], result;
  {statement}
  out[i] = result;
}}
"""


@pytest.fixture(scope="module")
def library():
    kernels = [
        KERNEL.format(mode=mode, name=name, statement=statement.replace("MODE", mode))
        for mode in MODES
        for name, statement in STATEMENTS.items()
    ]
    return am.compile("#include <metal_stdlib>\nusing namespace metal;\n" + "".join(kernels))


@pytest.fixture
def evaluate(library, device):
    def run(mode, name, x, y=None):
        x = np.array(x, np.float32)
        y = x if y is None else np.array(y, np.float32)
        out = device.array(np.zeros_like(x))
        library[f"{mode}_{name}"](device.array(x), device.array(y), out, threads=len(x))
        return device.numpy(out)

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def any_finite(rng):
    """Floats spread evenly over every exponent, denormals included."""
    magnitude = rng.integers(0, 0x7F800000, COUNT, dtype=np.uint32).view(np.float32)
    return magnitude * rng.choice(np.float32([-1, 1]), COUNT)


def uniform(rng, low, high):
    return rng.uniform(low, high, COUNT).astype(np.float32)


def unary_inputs(rng, name):
    return np.concatenate(
        [SPECIALS, uniform(rng, *UNARY[name][2]), uniform(rng, -2, 2), any_finite(rng)]
    )


def with_special_pairs(x, y):
    special_x, special_y = np.meshgrid(SPECIALS, SPECIALS)
    return np.concatenate([special_x.ravel(), x]), np.concatenate([special_y.ravel(), y])


def binary_inputs(rng):
    x = np.concatenate([any_finite(rng), uniform(rng, -100, 100)])
    y = np.concatenate([any_finite(rng), uniform(rng, -4, 4)])
    return with_special_pairs(x, y)


def power_inputs(rng):
    """Results across the whole float range, then integer powers of bases of either sign."""
    base = np.concatenate([np.abs(any_finite(rng)), uniform(rng, 0.5, 2)])
    power = rng.uniform(-152, 130, len(base)).astype(np.float32) / np.log2(base)
    x = np.concatenate([base, uniform(rng, -10, 10)])
    y = np.concatenate([power, np.rint(uniform(rng, -9, 9))])
    return with_special_pairs(x, y)


def wide(x):
    return x.astype(np.float64)


def ulp(x):
    return np.exp2(np.floor(np.log2(np.clip(np.abs(x), SMALLEST_NORMAL, LARGEST))) - 23)


def fast_exp_tolerance(x, expected):
    """The bound grows with the argument, and denormal results may be flushed."""
    flushable = np.abs(expected) < 1.001 * SMALLEST_NORMAL
    return np.where(flushable, 2 * SMALLEST_NORMAL, (3 + np.floor(2 * np.abs(x))) * ulp(expected))


def fast_tolerance(name, x, expected):
    """Where table 8.2 gives a formula instead of a bound, this is the formula's error."""
    near_one = (x >= 0.5) & (x <= 2)
    sine_error = np.where(np.abs(x) <= 1e5, 2.0**-13, 2.0)
    tolerances = {
        "exp": fast_exp_tolerance(x, expected),
        "exp2": fast_exp_tolerance(x, expected),
        "exp10": fast_exp_tolerance(x * np.log2(10), expected),
        "log": np.where(near_one, 2.0**-21, 3 * ulp(expected)),
        "log2": np.where(near_one, 2.0**-22, 2 * ulp(expected)),
        "log10": np.where(near_one, 2.0**-22, 5 * ulp(expected)),
        "sin": sine_error,
        "cos": sine_error,
        "tan": np.where(np.abs(x) <= 1e5, 2.0**-13 * (1 + expected**2), np.inf),
        "sinpi": 2.0**-13,
        "cospi": 2.0**-13,
        "sinh": fast_exp_tolerance(x, np.cosh(x)),
        "cosh": fast_exp_tolerance(x, expected),
        "tanh": 2.0**-21,
    }
    return tolerances.get(name, UNARY[name][1] * ulp(expected))


def assert_within(actual, expected, tolerance, *inputs):
    """Infinities and NaNs must match exactly, whatever the tolerance."""
    identical = (actual == expected.astype(np.float32)) | (np.isnan(actual) & np.isnan(expected))
    close = np.isfinite(expected) & (np.abs(actual - expected) <= tolerance)
    wrong = np.flatnonzero(~(identical | close))
    rows = np.column_stack([*inputs, actual, expected])[wrong[:5]]
    assert wrong.size == 0, f"{wrong.size} wrong; inputs, actual, expected:\n{rows}"


def assert_ulps(actual, expected, ulps, *inputs):
    assert_within(actual, expected, ulps * ulp(expected), *inputs)
    zero = expected == 0
    np.testing.assert_array_equal(actual[zero], 0)
    np.testing.assert_array_equal(np.signbit(actual[zero]), np.signbit(expected[zero]))


@pytest.mark.parametrize("name", UNARY)
def test_precise_unary(evaluate, rng, name):
    reference, ulps, _ = UNARY[name]
    x = unary_inputs(rng, name)
    assert_ulps(evaluate("precise", name, x), reference(wide(x)), ulps, x)


@pytest.mark.parametrize("name", UNARY)
def test_fast_unary(evaluate, rng, name):
    x = unary_inputs(rng, name)
    expected = UNARY[name][0](wide(x))
    assert_within(evaluate("fast", name, x), expected, fast_tolerance(name, wide(x), expected), x)


@pytest.mark.parametrize("name", POWERS)
def test_precise_power(evaluate, rng, name):
    x, y = power_inputs(rng)
    assert_ulps(evaluate("precise", name, x, y), POWERS[name](wide(x), wide(y)), 16, x, y)


@pytest.mark.parametrize("name", POWERS)
def test_fast_power(evaluate, rng, name):
    x, y = power_inputs(rng)
    expected = POWERS[name](wide(x), wide(y))
    # exp2(y * log2(x)) multiplies the logarithm's absolute and relative errors by y.
    magnified = 2 * np.abs(y) * (1 + np.abs(np.log2(np.abs(wide(x)))))
    tolerance = fast_exp_tolerance(np.where(np.isfinite(magnified), magnified, 0), expected)
    assert_within(evaluate("fast", name, x, y), expected, tolerance, x, y)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("exp", [-np.inf], 0),
        ("exp", [0], 1),
        ("exp2", [10], 1024),
        ("log", [1], 0),
        ("log2", [1024], 10),
        ("tanh", [20], 1),
        ("tanh", [-1e30], -1),
        ("pow", [-2, 3], -8),
        ("pow", [0, 0], 1),
        ("pow", [np.nan, 0], 1),
    ],
)
def test_exact_results(evaluate, mode, name, arguments, expected):
    assert evaluate(mode, name, *([value] for value in arguments))[0] == expected


@pytest.mark.parametrize("mode", MODES)
def test_atan2(evaluate, rng, mode):
    y, x = binary_inputs(rng)
    assert_ulps(evaluate(mode, "atan2", y, x), np.arctan2(wide(y), wide(x)), 6, y, x)


@pytest.mark.parametrize("mode", MODES)
def test_fmod(evaluate, rng, mode):
    x, y = binary_inputs(rng)
    assert_ulps(evaluate(mode, "fmod", x, y), np.fmod(wide(x), wide(y)), 0, x, y)


@pytest.mark.parametrize("mode", MODES)
def test_nextafter(evaluate, rng, mode):
    x, y = binary_inputs(rng)
    np.testing.assert_array_equal(evaluate(mode, "nextafter", x, y), np.nextafter(x, y))


@pytest.mark.parametrize("mode", MODES)
def test_ldexp(evaluate, rng, mode):
    x = np.concatenate([SPECIALS, any_finite(rng)])
    n = rng.integers(-300, 300, len(x), dtype=np.int32)
    assert_ulps(evaluate(mode, "ldexp", x, n), np.ldexp(wide(x), n), 0, x, n)


@pytest.mark.parametrize("mode", MODES)
def test_frexp(evaluate, rng, mode):
    x = np.concatenate([SPECIALS, any_finite(rng)])
    significand, exponent = np.frexp(wide(x))
    assert_ulps(evaluate(mode, "frexp_significand", x), significand, 0, x)
    np.testing.assert_array_equal(
        evaluate(mode, "frexp_exponent", x), np.where(np.isfinite(x), exponent, 0)
    )


@pytest.mark.parametrize("mode", MODES)
def test_ilogb(evaluate, rng, mode):
    x = np.concatenate([SPECIALS, any_finite(rng)])
    expected = np.select(
        [np.isinf(x), np.isnan(x) | (x == 0)], [2.0**31, -(2.0**31)], np.frexp(wide(x))[1] - 1
    )
    np.testing.assert_array_equal(evaluate(mode, "ilogb", x), expected)
