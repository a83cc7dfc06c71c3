"""Random networks with Q and DQ nodes.

Every scale is a power of two and every sum fits a float, so each has one right answer, ties included.
"""

from typing import NamedTuple

import numpy as np
import onnx
from against_runtime import Draw
from onnx import helper, numpy_helper
from onnx_models import declare


class Value(NamedTuple):
    """A picture as the next layer reads it, and the codes behind that."""

    name: str
    channels: int
    codes: str
    units: tuple


class Net:
    def __init__(self, seed):
        self.d = Draw(seed)
        self.nodes, self.weights = [], []
        self.dtype = self.d.one_of(np.uint8, np.int8)

    def node(self, op, *operands, **attrs):
        names = [one if isinstance(one, str) else self.constant(one) for one in operands]
        self.nodes.append(helper.make_node(op, names, [f"v{len(self.nodes)}"], **attrs))
        return self.nodes[-1].output[0]

    def constant(self, value):
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def quantized(self, name, channels):
        least = np.iinfo(self.dtype).min
        zero = self.dtype(least + self.d.one_of(0, 128, self.d.size(60, 200)))
        units = (self.constant(np.float32(2.0 ** self.d.size(-6, -4))), self.constant(zero))
        return self.decoded(self.node("QuantizeLinear", name, *units), channels, units)

    def decoded(self, codes, channels, units):
        return Value(self.node("DequantizeLinear", codes, *units), channels, codes, units)

    def weight(self, shape, depth, axis):
        """Scaled so that a sum of `depth` terms neither saturates nor vanishes."""
        each = shape[axis : axis + 1] if self.d.flag() else ()
        scales = np.exp2(self.d.ints(-5, -4, *each) - int(np.log2(depth) / 2)).astype(np.float32)
        return self.node("DequantizeLinear", self.d.ints(-50, 50, *shape, dtype=np.int8), scales, axis=axis)

    def bias(self, channels):
        codes = self.d.ints(-99, 99, channels, dtype=np.int32)
        return self.node("DequantizeLinear", codes, np.float32(2**-8))

    def width(self):
        return self.d.one_of(3, 8, 16, 24, 32, 37, 64)

    def convolved(self, x, channels, size, stride=1, groups=1):
        shape = (channels, x.channels // groups, size, size)
        operands = [self.weight(shape, np.prod(shape[1:]), 0), *[self.bias(channels)] * self.d.flag()]
        return self.node("Conv", x.name, *operands, pads=[size // 2] * 4, strides=[stride] * 2, group=groups)

    def activated(self, name, channels):
        op, *bounds = self.d.one_of(["Identity"], ["Relu"], ["Clip", np.float32(0), np.float32(2)])
        return self.quantized(self.node(op, name, *bounds), channels)

    def conv(self, x):
        channels = self.width()
        return self.activated(self.convolved(x, channels, self.d.one_of(1, 3), self.d.size(1, 2)), channels)

    def depthwise(self, x):
        sums = self.convolved(x, x.channels, self.d.one_of(3, 5), self.d.size(1, 2), x.channels)
        return self.activated(sums, x.channels)

    def residuals(self, x):
        """Blocks of one shape and other scales, which may share their shaders."""
        inner, size = self.width(), self.d.one_of(1, 3)
        for _ in range(self.d.size(1, 3)):
            y = self.activated(self.convolved(x, inner, size), inner)
            y = self.quantized(self.convolved(y, x.channels, 1), x.channels)
            x = self.activated(self.node("Add", x.name, y.name), x.channels)
        return x

    def transposed(self, x):
        channels = self.width()
        weight = self.weight((x.channels, channels, 2, 2), x.channels, 1)
        return self.activated(self.node("ConvTranspose", x.name, weight, strides=[2, 2]), channels)

    def average(self, x):
        window = {"kernel_shape": [2, 2], "pads": [0, 0, 1, 1], "count_include_pad": 1}
        return self.quantized(self.node("AveragePool", x.name, **window), x.channels)

    def gate(self, x):
        largest = self.quantized(self.node("GlobalMaxPool", x.name), x.channels)
        gates = self.node("HardSigmoid", self.convolved(largest, x.channels, 1), alpha=0.25, beta=0.5)
        return self.quantized(self.node("Mul", x.name, self.quantized(gates, x.channels).name), x.channels)

    def concat(self, x):
        channels = self.width()
        y = self.activated(self.convolved(x, channels, 1), channels)
        return self.quantized(self.node("Concat", x.name, y.name, axis=1), x.channels + channels)

    def move(self, x):
        """Exporters put these on either side of the quantizer."""
        op, operands, attrs = self.d.one_of(
            ("MaxPool", [], {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [self.d.size(1, 2)] * 2}),
            ("Transpose", [], {"perm": [0, 1, 3, 2]}),
            ("Resize", ["", np.float32([1, 1, 2, 2])], {}),
            ("Pad", [np.int64([0, 0, 1, 0, 0, 0, 0, 2])], {}),
        )
        if self.d.flag():
            return self.decoded(self.node(op, x.codes, *operands, **attrs), x.channels, x.units)
        return self.quantized(self.node(op, x.name, *operands, **attrs), x.channels)

    def product(self, x):
        channels = self.width()
        rows = self.node("Transpose", x.name, perm=[0, 2, 3, 1])
        sums = self.node("MatMul", rows, self.weight((x.channels, channels), x.channels, 1))
        y = self.activated(self.node("Add", sums, self.bias(channels)), channels)
        return self.decoded(self.node("Transpose", y.codes, perm=[0, 3, 1, 2]), channels, y.units)


LAYERS = [
    *[Net.conv, Net.residuals, Net.move] * 2,
    *[Net.depthwise, Net.transposed, Net.average, Net.gate, Net.concat, Net.product],
]


def quantized_net(seed):
    """The model, whose batch, height and width are open, and three inputs of different shapes."""
    net = Net(seed)
    d = net.d
    channels = net.width()
    values = [net.quantized("x", channels)]
    for _ in range(d.size(2, 5)):
        values.append(d.one_of(*LAYERS)(net, values[-1]))
    outputs = sorted({values[-1].name, d.one_of(*values[1:]).codes})
    x = declare("x", ["batch", channels, "height", "width"])
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = helper.make_graph(net.nodes, "net", [x], results, net.weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    shapes = [(d.size(1, 2), channels, d.size(1, 18), d.size(1, 18)) for _ in range(3)]
    return model, [d.ints(-300, 300, *shape).astype(np.float32) / 128 for shape in shapes]
