"""The ways in which a random graph grows. Each adds a node, or the few that exporters write together."""

from collections.abc import Callable
from typing import Any

import numpy as np
from graph import Graph, Rejected, Value, reference
from onnx import TensorProto, helper, numpy_helper

SOME = range(1, 7)
STEPS: list[Callable[[Graph], object]] = []
step = STEPS.append


def partner(g: Graph, x: Value) -> Value:
    """An operand that broadcasts with `x`."""
    shape = [g.random.choice([size, size, 1]) if size != 1 else g.size() for size in x.shape]
    return g.pick() if g.flag() else g.weight(*shape[g.random.randint(0, x.rank) :])


def filled(g: Graph, ranks: range) -> Value:
    x = g.pick(ranks)
    if x.array.size == 0:
        raise Rejected
    return x


def size_of(g: Graph, x: Value, axis: int) -> Value:
    return g.move("Gather", g.move("Shape", x), g.constant([axis]))


@step
def unary(g: Graph) -> None:
    smooth = ["Tanh", "Sigmoid", "Erf", "Softplus", "Softsign", "Elu", "Selu", "HardSigmoid", "LeakyRelu", "HardSwish"]
    g.add(g.random.choice(smooth), g.pick())


@step
def exact_unary(g: Graph) -> None:
    g.move(g.random.choice(["Relu", "Neg", "Abs", "Floor", "Ceil", "Round", "Sign"]), g.pick(exact=True))


@step
def binary(g: Graph) -> None:
    x = g.pick()
    kind = g.random.choice(["Add", "Add", "Sub", "Mul", "Max", "Min"])
    g.add(kind, *g.random.sample([x, partner(g, x)], 2), exact=kind != "Mul")


@step
def where(g: Graph) -> None:
    x = g.pick(exact=True)
    condition = g.move(g.random.choice(["Less", "Greater", "Equal"]), x, g.weight(*x.shape[1:]))
    g.move("Where", condition, partner(g, x), x)


@step
def integers(g: Graph) -> None:
    dtype = g.random.choice([np.int8, np.int32, np.int64])
    x = g.pick(exact=True)
    if abs(x.array).max(initial=0) > 100:
        raise Rejected
    whole = g.move("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
    other = g.given(g.numbers.choice([-3, -1, 1, 2, 5], x.shape[1:]), dtype)
    g.move("Cast", g.move(g.random.choice(["Div", "Mod", "Mul"]), whole, other), to=TensorProto.FLOAT)


@step
def transpose(g: Graph) -> None:
    x = g.pick(SOME)
    g.move("Transpose", x, perm=g.random.sample(range(x.rank), x.rank))


@step
def reshape(g: Graph) -> None:
    x = filled(g, SOME)
    rest, shape = x.array.size, []
    for _ in range(g.random.randint(0, 3)):
        shape.append(g.random.choice([size for size in range(1, 33) if rest % size == 0]))
        rest //= shape[-1]
    shape.insert(g.random.randint(0, len(shape)), g.random.choice([rest, -1]))
    g.move(
        "Reshape",
        x,
        g.given([0 if x.shape[i : i + 1] == [size] and g.flag() else size for i, size in enumerate(shape)]),
    )


@step
def reshape_by_sizes(g: Graph) -> None:
    x = filled(g, range(2, 7))
    sizes = [size_of(g, x, axis) for axis in g.random.sample(range(x.rank), x.rank)]
    if g.flag():
        sizes[:2] = [g.move("Mul", *sizes[:2])]
    sizes[g.axis(len(sizes))] = g.constant([-1])
    g.move("Reshape", x, g.move("Concat", *sizes, axis=0))


@step
def unit_axes(g: Graph) -> None:
    x = g.pick(SOME)
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    if ones and g.flag():
        g.listed("Squeeze", x, 13, "axes", ones[g.axis(len(ones)) :], exact=True)
    elif g.flag():
        g.listed("Unsqueeze", x, 13, "axes", [g.axis(x.rank + 1)], exact=True)
    else:
        g.move("Flatten", x, axis=g.random.randint(-x.rank, x.rank))


@step
def expand(g: Graph) -> None:
    x = g.pick(SOME)
    if g.flag():
        g.move("Expand", x, g.move("Shape", partner(g, x)))
    else:
        g.move("Tile", x, g.given(g.numbers.choice([1, 1, 2, 3], x.rank)))


@step
def slice_(g: Graph) -> None:
    x = g.pick(SOME)
    axes = g.axes(x.rank)[:2]
    steps = [g.random.choice([1, 1, 1, 2, 3, -1, -2]) for _ in axes]
    low = [g.random.choice([0, 0, 1, 2, -3, -(2**63) + 1]) for _ in axes]
    high = [g.random.choice([-1, -2, 3, 5, 100, 2**62]) for _ in axes]
    starts, ends = zip(
        *[(a, b) if stride > 0 else (b, a) for a, b, stride in zip(low, high, steps, strict=True)], strict=False
    )
    g.move("Slice", x, g.given(starts), g.given(ends), g.given(axes), g.given(steps))


@step
def slice_by_sizes(g: Graph) -> None:
    x = g.pick(SOME)
    axis = g.axis(x.rank)
    cut = g.move(g.random.choice(["Div", "Sub", "Mod"]), size_of(g, x, axis), g.constant([g.random.randint(1, 3)]))
    head = g.move("Slice", x, g.constant([0]), cut, g.constant([axis]))
    tail = g.move("Slice", x, cut, g.constant([2**63 - 1]), g.constant([axis]))
    g.move("Add", g.move("Concat", tail, head, axis=axis), x)


@step
def positions(g: Graph) -> None:
    x = g.pick(SOME)
    length = g.move("Gather", g.move("Shape", x), g.constant(-1))
    counted = g.move("Range", g.constant(0), length, g.constant(1))
    g.move("Add", x, g.move("Cast", counted, to=TensorProto.FLOAT))


@step
def concat(g: Graph) -> None:
    x = g.pick(SOME)
    axis, shape = g.axis(x.rank), x.shape
    shape[axis] = g.size()
    g.move("Concat", *g.random.choices([x, g.weight(*shape)], k=g.random.randint(1, 3)), axis=axis)


@step
def split(g: Graph) -> None:
    x = g.pick(SOME)
    axis = g.axis(x.rank)
    cut = g.random.randint(0, x.shape[axis])
    sizes = [cut, x.shape[axis] - cut]
    if g.opset >= 13:
        g.add_all("Split", [x, g.given(sizes)], 2, True, axis=axis)
    else:
        g.add_all("Split", [x], 2, True, axis=axis, split=sizes)


@step
def pad(g: Graph) -> None:
    x = filled(g, SOME)
    mode = g.random.choice(["constant", "constant", "reflect", "edge", "wrap"][: 5 if g.opset >= 19 else 4])
    amounts = [min(g.random.choice([0, 0, 1, 2]), size - 1) for size in x.shape * 2]
    g.move("Pad", x, g.given(amounts), g.weight() if mode == "constant" else None, mode=mode)


@step
def gather(g: Graph) -> None:
    x = filled(g, SOME)
    axis = g.axis(x.rank)
    kind, shape = g.random.choice([("Gather", [2, 3][g.random.randint(0, 2) :]), ("GatherElements", x.shape)])
    g.move(kind, x, g.given(g.numbers.integers(-x.shape[axis], x.shape[axis], shape)), axis=axis)


@step
def tuples(g: Graph) -> None:
    x = filled(g, SOME)
    depth = g.random.randint(1, x.rank)
    chosen = g.numbers.permutation(int(np.prod(x.shape[:depth])))[:4]
    indices = g.given(np.stack(np.unravel_index(chosen, x.shape[:depth]), axis=-1))
    if g.flag():
        g.move("GatherND", x, indices)
    else:
        g.move("ScatterND", x, indices, g.weight(len(chosen), *x.shape[depth:]))


@step
def reduce(g: Graph) -> None:
    x = filled(g, SOME)
    kind = g.random.choice(["Sum", "Mean", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"])
    g.listed("Reduce" + kind, x, 13 if kind == "Sum" else 18, "axes", g.axes(x.rank), keepdims=g.flag())


@step
def search(g: Graph) -> None:
    x = g.pick(SOME, exact=True)
    axis = g.axis(x.rank)
    if x.array.size == 0:
        g.move("NonZero", x)
    elif g.flag():
        g.move(g.random.choice(["ArgMax", "ArgMin"]), x, axis=axis, keepdims=g.flag())
    elif g.flag():
        g.add_all("TopK", [x, g.given([g.random.randint(1, x.shape[axis])])], 2, True, axis=axis, largest=g.flag())
    else:
        g.move("Compress", x, g.given(g.numbers.integers(0, 2, x.shape[axis]), bool), axis=axis)


@step
def running(g: Graph) -> None:
    x = g.pick(SOME)
    if g.flag():
        g.add("CumSum", x, g.given(g.axis(x.rank)), exclusive=g.flag(), reverse=g.flag())
    else:
        g.move("Trilu", x, g.given(g.random.randint(-2, 2)), upper=g.flag())


@step
def softmax(g: Graph) -> None:
    x = g.pick(SOME)
    g.add(g.random.choice(["Softmax", "LogSoftmax"]), x, axis=g.axis(x.rank))


@step
def normalize(g: Graph) -> None:
    x = filled(g, range(3, 6))
    axis, channels = g.axis(x.rank), x.shape[1]
    if g.flag():
        g.add("LayerNormalization", x, g.weight(*x.shape[axis:]), g.weight(*x.shape[axis:]), axis=axis, epsilon=0.1)
    elif g.flag():
        g.add("InstanceNormalization", x, g.weight(channels), g.weight(channels), epsilon=0.1)
    else:
        variance = g.constant(abs(g.floats([channels])), np.float32)
        g.add("BatchNormalization", x, *[g.weight(channels) for _ in range(3)], variance, epsilon=0.1)


@step
def matmul(g: Graph) -> None:
    x = filled(g, SOME)
    batch = [g.random.choice([size, 1]) for size in x.shape[g.random.randint(0, x.rank) : -2]]
    if g.flag():
        g.add(
            "MatMul", x, g.weight(*batch, x.shape[-1], g.size()) if g.random.random() < 0.9 else g.weight(x.shape[-1])
        )
    else:
        g.add("MatMul", g.weight(*batch, g.size(), x.shape[-min(x.rank, 2)]), x)


@step
def gemm(g: Graph) -> None:
    x, transposed, width = filled(g, range(2, 3)), g.flag(), g.size()
    bias = g.weight(*[x.shape[transposed], width][g.random.randint(0, 2) :])
    g.add("Gemm", x, g.weight(width, x.shape[1 - transposed]), bias, transA=transposed, transB=1, alpha=0.5, beta=2.0)


@step
def einsum(g: Graph) -> None:
    x = filled(g, range(1, 5))
    sizes = dict(zip("abcd", x.shape, strict=False)) | {"z": g.size() or 1}
    other, result = ("".join(g.random.sample(list(sizes), g.random.randint(1, len(sizes)))) for _ in range(2))
    g.add("Einsum", x, g.weight(*map(sizes.__getitem__, other)), equation=f"{'abcd'[: x.rank]},{other}->{result}")


@step
def attention(g: Graph) -> None:
    x = filled(g, range(2, 5))
    keys = g.move("Transpose", x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])
    scores = g.add("Add", g.add("Tanh", g.add("MatMul", x, keys)), g.weight(x.shape[-2]))
    g.add("MatMul", g.add("Softmax", scores, axis=-1), x)


def window(g: Graph, x: Value, dilates: bool) -> dict[str, Any]:
    kernel = [g.random.randint(1, min(size, 4)) for size in x.shape[2:]]
    options: dict[str, Any] = {"kernel_shape": kernel, "strides": [g.random.choice([1, 1, 2, 3]) for _ in kernel]}
    if g.random.random() < 0.2 and all(stride <= size for stride, size in zip(options["strides"], kernel, strict=True)):
        return options | {"auto_pad": g.random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    if dilates:
        options["dilations"] = [
            g.random.randint(1, 2 if 2 * k <= size else 1) for k, size in zip(kernel, x.shape[2:], strict=True)
        ]
    return options | {"pads": [g.random.randrange(size) for size in kernel * 2]}


@step
def convolution(g: Graph) -> None:
    x = filled(g, range(3, 6))
    group = g.random.choice([size for size in range(1, x.shape[1] + 1) if x.shape[1] % size == 0])
    options, filters = window(g, x, True), g.random.choice([1, 1, 2, 5, 8])
    bias = g.weight(group * filters) if g.flag() else None
    if g.random.random() < 0.7:
        weights = g.weight(group * filters, x.shape[1] // group, *options["kernel_shape"])
        g.add("Conv", x, weights, bias, group=group, **options)
    else:
        weights = g.weight(x.shape[1], filters, *options["kernel_shape"])
        extra = [g.random.randrange(stride) * ("pads" in options) for stride in options["strides"]]
        g.add("ConvTranspose", x, weights, bias, group=group, output_padding=extra, **options)


@step
def pool(g: Graph) -> None:
    x = filled(g, range(3, 6))
    kind = g.random.choice(["MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool"])
    options = {} if kind.startswith("Global") else window(g, x, kind == "MaxPool" or g.opset >= 19)
    if "pads" in options:
        options["ceil_mode"] = g.flag()
    if kind == "AveragePool":
        options["count_include_pad"] = g.flag()
    g.add(kind, x, **options)


@step
def resize(g: Graph) -> None:
    x = filled(g, range(4, 5))
    mode = g.random.choice(["nearest", "linear", "cubic"])
    options = {
        "mode": mode,
        "coordinate_transformation_mode": g.random.choice(["half_pixel", "asymmetric", "align_corners"]),
        "nearest_mode": g.random.choice(["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]),
    }
    nothing = g.constant([], np.float32) if g.opset < 13 else None
    # Nearest sampling jumps at ties, which only powers of two hit alike in every implementation.
    if mode == "nearest" and options["coordinate_transformation_mode"] != "align_corners":
        g.move("Resize", x, nothing, g.given([1, 1, *g.random.choices([1, 2, 4], k=2)], np.float32), **options)
    elif mode != "nearest":
        g.add("Resize", x, nothing, nothing, g.given([*x.shape[:2], g.size() + 2, g.size() + 2]), **options)


@step
def blocks(g: Graph) -> None:
    x = filled(g, range(4, 5))
    if g.flag():
        g.move("SpaceToDepth", x, blocksize=2)
    else:
        g.move("DepthToSpace", x, blocksize=2, mode=g.random.choice(["DCR", "CRD"]))


@step
def recurrent(g: Graph) -> None:
    x = g.add("Tanh", filled(g, range(3, 4)))
    kind, gates = g.random.choice([("RNN", 1), ("GRU", 3), ("LSTM", 4)])
    direction, hidden = g.random.choice(["forward", "reverse", "bidirectional"]), g.random.randint(1, 9)
    ways = 1 + (direction == "bidirectional")
    weights = [g.given(g.floats([ways, gates * hidden, n]) / 8, np.float32) for n in (x.shape[2], hidden)]
    lengths = g.given(g.numbers.integers(1, x.shape[0] + 1, x.shape[1]), np.int32) if g.flag() else None
    # The reference evaluator ignores the lengths, and runs forwards whatever the direction.
    if g.oracle is reference and (lengths or direction != "forward"):
        raise Rejected
    more = [g.weight(ways, 2 * gates * hidden), lengths, g.weight(ways, x.shape[1], hidden) if g.flag() else None]
    options: dict[str, Any] = {"linear_before_reset": g.flag()} if kind == "GRU" else {}
    g.add_all(kind, [x, *weights, *more], 2, False, hidden_size=hidden, direction=direction, **options)


@step
def quantized(g: Graph) -> None:
    x = g.pick(range(2, 5), exact=True)
    scale, zero = g.constant(0.5, np.float32), g.given(g.random.randint(0, 255), np.uint8)
    levels = g.move("QuantizeLinear", x, scale, zero)
    weight_zero = g.given(g.random.randint(0, 3), np.uint8)
    if x.array.size == 0 or g.flag():
        g.move("DequantizeLinear", levels, scale, zero)
    elif x.rank == 4:
        options = window(g, x, True)
        weights = g.given(g.numbers.integers(0, 7, [3, x.shape[1], *options["kernel_shape"]]), np.uint8)
        g.move("ConvInteger", levels, weights, zero, weight_zero, **options)
    else:
        weights = g.given(g.numbers.integers(0, 7, [x.shape[-1], g.size() or 1]), np.uint8)
        g.move("MatMulInteger", levels, weights, zero, weight_zero)


@step
def quantized_product(g: Graph) -> None:
    """As quantisers write it. Scales that are powers of two leave no rounding to disagree about."""
    x = g.pick(range(2, 5), exact=True)
    if x.array.size == 0:
        raise Rejected
    dtype, middle = g.random.choice([(np.uint8, 128), (np.int8, 0)])
    scale, zero = g.constant(0.25, np.float32), g.constant(middle + g.random.randint(-9, 9), dtype)
    levels, filters = g.move("QuantizeLinear", x, scale, zero), g.size() or 1
    options = window(g, x, True) if x.rank == 4 else {}
    shape = [filters, x.shape[1], *options["kernel_shape"]] if options else [x.shape[-1], filters]
    channels = [filters] if g.opset >= 13 and g.flag() else []
    weights = [
        g.constant(middle + g.numbers.integers(-20, 21, shape), dtype),
        g.constant(g.numbers.choice([0.125, 0.0625], channels), np.float32),
        g.constant(np.full(channels, middle + g.random.choice([0, 0, 3])), dtype),
    ]
    if g.flag():
        real = g.move("DequantizeLinear", *weights, **({"axis": 0 if options else 1} if channels else {}))
        sums = g.move("Conv" if options else "MatMul", g.move("DequantizeLinear", levels, scale, zero), real, **options)
        levels = g.move("QuantizeLinear", sums, scale, zero)
    else:
        levels = g.move(
            "QLinearConv" if options else "QLinearMatMul", levels, scale, zero, *weights, scale, zero, **options
        )
    g.move("DequantizeLinear", levels, scale, zero)


@step
def clipped(g: Graph) -> None:
    x = g.pick()
    if g.flag():
        g.add("PRelu", x, g.weight(*[g.random.choice([size, 1]) for size in x.shape[g.random.randint(0, x.rank) :]]))
    else:
        g.move("Clip", x, g.given(-1, np.float32) if g.flag() else None, g.weight() if g.flag() else None)


@step
def halves(g: Graph) -> None:
    x = g.pick(exact=True)
    g.move("Cast", g.move("Cast", x, to=g.random.choice([TensorProto.FLOAT16, TensorProto.BOOL])), to=TensorProto.FLOAT)


@step
def scatter(g: Graph) -> None:
    x = filled(g, SOME)
    axis = g.axis(x.rank)
    order = np.argsort(g.numbers.random(x.shape), axis=axis)
    indices = np.take(order, range(g.random.randint(1, x.shape[axis])), axis=axis)
    options = {"reduction": g.random.choice(["add", "max"])} if g.opset >= 18 and g.flag() else {}
    g.move("ScatterElements", x, g.given(indices), g.weight(*indices.shape), axis=axis, **options)


@step
def one_hot(g: Graph) -> None:
    x = g.pick(range(1, 5), exact=True)
    if x.array.size == 0:
        raise Rejected
    classes = g.move("ArgMax", x, axis=-1, keepdims=0)
    g.move("OneHot", classes, g.given(x.shape[-1]), g.weight(2), axis=g.axis(x.rank))


@step
def loop(g: Graph) -> None:
    """Carries a tensor that may grow, and stacks its maxima."""
    x = filled(g, SOME)
    grown = helper.make_node("Concat", ["a", "a"], ["b"], axis=0) if g.flag() else helper.make_node("Neg", ["a"], ["b"])
    nodes = [grown, helper.make_node("Identity", ["go"], ["on"]), helper.make_node("ReduceMax", ["b"], ["max"])]
    # The reference evaluator stacks only vectors as the specification says.
    nodes.append(helper.make_node("Constant", [], ["flat"], value=numpy_helper.from_array(np.array([-1]))))
    nodes.append(helper.make_node("Reshape", ["max", "flat"], ["top"]))
    kinds = {"i": TensorProto.INT64, "go": TensorProto.BOOL, "on": TensorProto.BOOL}
    ends = [
        [helper.make_tensor_value_info(n, kinds.get(n, TensorProto.FLOAT), [] if n in kinds else None) for n in names]
        for names in (["i", "go", "a"], ["on", "b", "top"])
    ]
    body = helper.make_graph(nodes, "body", ends[0], ends[1])
    g.add_all("Loop", [g.given(g.random.randint(1, 3)), g.given(True, bool), x], 2, True, body=body)
