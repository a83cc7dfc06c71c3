"""Every elementwise function against NumPy in double, over all floats, on each installed driver."""

import math

import numpy as np
import pytest
from cli_support import run_everywhere

EDGES = [
    0,
    1e-45,
    1e-40,
    1.2e-38,
    1e-30,
    1e-20,
    1e-8,
    0.5,
    1 - 2**-24,
    1,
    1 + 2**-23,
    1.5,
    2,
    2.5,
    3,
    31,
    33,
    87,
]
EDGES += [89, 100, 2**23 + 1, 2**24, 2**31, 1e10, 1e20, 1e30, 1e38, 3.4e38, np.inf, np.nan]
EDGES = np.float32([*EDGES, *np.negative(EDGES)])
SPREAD = np.concatenate([np.geomspace(1e-38, 3e38, 1500), np.linspace(0, 12, 500)]).astype(np.float32)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


UNARY = {
    name: getattr(np, name)
    for name in ["abs", "ceil", "cos", "cosh", "exp", "expm1", "floor", "log", "log1p", "reciprocal", "round"]
}
UNARY |= {name: getattr(np, name) for name in ["sign", "sin", "sinh", "sqrt", "tan", "tanh"]}
UNARY |= {f"a{name}": getattr(np, f"arc{name}") for name in ["cos", "cosh", "sin", "sinh", "tan", "tanh"]}
UNARY |= {
    "neg": np.negative,
    "erf": np.vectorize(math.erf),
    "sigmoid": sigmoid,
    "swish": lambda x: x * sigmoid(x),
    "softplus": lambda x: np.logaddexp(0, x),
    "softsign": lambda x: x / (1 + abs(x)),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "hardswish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "hardsigmoid": lambda x: np.clip(x / 5 + 0.5, 0, 1),
    "gelu": lambda x: x / 2 * np.vectorize(math.erfc)(-x / math.sqrt(2)),
}
BINARY = {
    "div": np.divide,
    "pow": np.power,
    "mod": np.mod,
    "max": np.maximum,
    "min": np.minimum,
    "equal": np.equal,
    "less": np.less,
    "greater_or_equal": np.greater_equal,
}


def assert_close(got, function, *operands, rtol=1e-5, atol=2e-38):
    with np.errstate(all="ignore"):
        want = function(*(x.astype(np.float64) for x in operands)).astype(np.float32)
        wrong = ~np.isclose(got, want, rtol, atol, equal_nan=True)
    assert not wrong.any(), np.stack([*operands, got, want], -1)[wrong][:12]


@pytest.mark.parametrize("op", UNARY)
def test_a_function_of_one_operand(cli, op):
    x = np.concatenate([EDGES, SPREAD, -SPREAD])
    # Vulkan allows exp 3 + 2 |x| units. The rest lose digits to a sum near their zeros.
    rtol = 3e-5 if op in ("exp", "expm1", "cosh", "sinh", "sigmoid", "swish", "softplus", "mish") else 1e-5
    atol = {"gelu": 5e-7, "hardswish": 5e-7, "hardsigmoid": 2e-7, "swish": 1e-35, "mish": 1e-35}.get(
        op, 2e-38
    )
    for y in run_everywhere(cli, {"x": x}, [(op, ["x"], "y")]):
        assert_close(y, UNARY[op], x, rtol=rtol, atol=atol)


@pytest.mark.parametrize("op", BINARY)
def test_a_function_of_two_operands(cli, op):
    a, b = np.meshgrid(EDGES, EDGES)
    for y in run_everywhere(cli, {"a": a, "b": b}, [(op, ["a", "b"], "y")]):
        assert_close(y, BINARY[op], a, b, rtol=5e-5 if op == "pow" else 1e-6)


def test_a_large_power_of_a_base_near_one(cli):
    a, b = np.meshgrid(np.float32([0.9999, 0.999999, 1.00001, 1.0001]), np.float32([1e3, -2e4, 1e5, 77777.5]))
    for y in run_everywhere(cli, {"a": a, "b": b}, [("pow", ["a", "b"], "y")]):
        assert_close(y, np.power, a, b)


@pytest.mark.parametrize(
    ("op", "function"), {"add": np.add, "sub": np.subtract, "mul": np.multiply, **BINARY}.items()
)
def test_a_subnormal_result_reaches_its_logarithm(cli, op, function):
    def logarithm(a, b):
        return np.log(abs(function(a, b).astype(np.float32).astype(np.float64)))

    a, b = np.meshgrid(EDGES, EDGES)
    nodes = [
        (op, ["a", "b"], "r"),
        ("copy", ["r"], "f", {"dtype": "float32"}),
        ("abs", ["f"], "s"),
        ("log", ["s"], "y"),
    ]
    for y in run_everywhere(cli, {"a": a, "b": b}, nodes):
        assert_close(y, logarithm, a, b, atol=1e-4)
