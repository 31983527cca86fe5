"""The ways in which a random graph grows. Each adds a node, or the few that exporters write together."""

from collections.abc import Callable
from typing import Any

import numpy as np
from graph import RELATIVE_NOISE, Graph, Rejected, Value, in_doubles, largest, reference
from onnx import TensorProto, helper, numpy_helper

SOME = range(1, 7)
STEPS: list[Callable[[Graph], object]] = []


def step(grow: Callable[[Graph], object]) -> Callable[[Graph], object]:
    STEPS.append(grow)
    return grow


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
def whole_quotient(g: Graph) -> None:
    """A product with the divisor's reciprocal may fall just short of a whole number, which the next step shows."""
    divisor = g.random.choice([3, 7, 41, 47, 55, 61, 83, 97, 107, 255])
    whole = g.numbers.integers(-4, 9, [g.size() + 1, g.size() + 8]).astype(np.float32)
    x = g.input(whole * divisor)
    # `in_doubles` is the reference evaluator, with the batch norm that `normalize` avoids.
    if g.opset < 14 or g.flag():
        quotient = g.move("Div", x, g.given(np.full(x.shape[g.random.randint(1, 2) :], divisor), np.float32))
    else:
        ones = np.ones(x.shape[1])
        statistics = [g.given(factor * ones, np.float32) for factor in (1, 0, 0, divisor**2)]
        quotient = g.move("BatchNormalization", x, *statistics, epsilon=0.0, oracle=in_doubles)
    moved = g.move("Transpose", quotient) if g.flag() else quotient
    if g.flag():
        g.move(g.random.choice(["Floor", "Ceil"]), moved)
    else:
        g.move(g.random.choice(["Less", "Greater", "Equal"]), moved, g.constant(g.random.randint(1, 4), np.float32))
    quotient.exact = moved.exact = False


@step
def integers(g: Graph) -> None:
    dtype = g.random.choice([np.int32, np.int64, np.int8][: 3 if g.opset >= 14 else 2])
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
def long_sum(g: Graph) -> None:
    """Terms that are all alike round the same way, so that one accumulator drifts."""
    channels, side = g.random.randint(1, 3), g.random.randint(200, 400)
    flat = np.full([1, channels, side, side], g.random.uniform(0.01, 0.05), np.float32)
    x = g.input(flat if g.flag() else flat.reshape(1, channels, -1))
    kind = g.random.choice(["ReduceSum", "ReduceMean", "GlobalAveragePool", "CumSum"])
    if kind == "CumSum":
        g.add(kind, x, g.constant(-1), reverse=g.flag(), oracle=in_doubles)
    elif kind == "GlobalAveragePool":
        g.add(kind, x, oracle=in_doubles)
    else:
        g.listed(kind, x, 13 if kind == "ReduceSum" else 18, "axes", [*range(2, x.rank)], oracle=in_doubles)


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
def unique(g: Graph) -> None:
    # The reference evaluator has a wrong inverse for results that are not sorted.
    ordered = 1 if g.oracle is reference else g.flag()
    g.add_all("Unique", [g.input(g.floats([g.size() * 5 + 1]))], 4, True, sorted=ordered)


@step
def suppression(g: Graph) -> None:
    count = g.size() * 4 + 1
    boxes = g.input(g.numbers.random((2, count, 4), np.float32))
    scores = g.input(g.numbers.random((2, g.size() + 1, count), np.float32))
    limits = [g.given([g.size() + 1]), *(g.given([g.random.random()], np.float32) for _ in range(2))]
    g.move("NonMaxSuppression", boxes, scores, *limits, center_point_box=g.flag())


@step
def fourier(g: Graph) -> None:
    parts = g.random.randint(1, 2)
    x = g.input(g.floats([g.size() + 1, g.random.choice([g.size() + 1, 60, 131, 256]), parts]))
    options = {"inverse": g.flag()} if parts == 2 else {"onesided": g.flag()}
    # Each frequency's rounding depends on the whole signal.
    g.add("DFT", x, oracle=in_doubles, **options).blur = RELATIVE_NOISE


@step
def wide_math(g: Graph) -> None:
    x = g.pick()
    if g.flag():
        g.add(g.random.choice(["Sin", "Cos"]), x)
        return
    positive = g.add("Add", g.move("Abs", x), g.constant(0.5, np.float32))
    if g.flag():
        g.add("Log", positive)
    else:
        g.add("Pow", positive, g.weight(*x.shape[1:]))


@step
def running(g: Graph) -> None:
    x = g.pick(SOME)
    if x.rank < 2 or g.flag():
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
    # Before opset 14, the reference evaluator's batch norm is in training mode.
    if g.flag():
        g.add("LayerNormalization", x, g.weight(*x.shape[axis:]), g.weight(*x.shape[axis:]), axis=axis, epsilon=0.1)
    elif g.flag() or (g.oracle is reference and g.opset < 14):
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


@step
def attention_operator(g: Graph) -> None:
    batch, groups, members = (g.random.randint(1, 3) for _ in range(3))
    queries, recent, features = (g.size() or 1 for _ in range(3))
    cache = g.random.choice(["none", "past", "padded"][: 3 if g.opset >= 24 else 2])
    past = g.random.randint(1, 9) if cache == "past" else 0
    options: dict[str, Any] = {"is_causal": g.flag(), "softcap": g.random.choice([0.0, 0.0, 2.0])}
    if g.opset < 23 or (g.oracle is reference and cache == "padded" and options["is_causal"]):
        # The reference evaluator aligns the queries with the first key.
        raise Rejected
    shapes = [[batch, groups * members, queries, features], *[[batch, groups, recent, features]] * 2]
    if g.flag():
        shapes = [[batch, length, heads * features] for _, heads, length, _ in shapes]
        options |= {"q_num_heads": groups * members, "kv_num_heads": groups}
    inputs: list[Value | None] = [g.input(g.floats(shape)) for shape in shapes]

    leading = [g.random.choice([size, 1]) for size in (batch, groups * members)] if g.flag() else []
    seen = g.numbers.random([*leading, queries, past + recent]) < 0.7
    # The reference evaluator makes a fully masked row NaN, which rejects the node.
    seen[..., g.random.randrange(queries), :] = g.flag()
    additive = np.where(seen, g.floats(seen.shape), -np.inf)
    inputs.append(g.random.choice([None, g.given(seen, bool), g.given(additive, np.float32)]))
    if cache == "past":
        inputs += [g.weight(batch, groups, past, features) for _ in range(2)]
    elif cache == "padded":
        inputs += [None, None, g.given(g.numbers.integers(0, recent + 1, batch))]
    count = g.random.choice([3, 4]) if cache == "past" else 1
    g.add_all("Attention", inputs, count, False, qk_matmul_output_mode=g.random.choice([1, 3]), **options)


def window(g: Graph, x: Value, dilates: bool) -> dict[str, Any]:
    kernel = [g.random.randint(1, min(size, 4)) for size in x.shape[2:]]
    options: dict[str, Any] = {"kernel_shape": kernel, "strides": [g.random.choice([1, 1, 2, 3]) for _ in kernel]}
    overlaps = all(stride <= size for stride, size in zip(options["strides"], kernel, strict=True))
    # The reference evaluator's convolutions work out the wrong automatic pads.
    if g.random.random() < 0.2 and overlaps and g.oracle is not reference:
        return options | {"auto_pad": g.random.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])}
    if dilates:
        options["dilations"] = [
            g.random.randint(1, 2 if 2 * k <= size else 1) for k, size in zip(kernel, x.shape[2:], strict=True)
        ]
    return options | {"pads": [g.random.randrange(size) for size in kernel * 2]}


def convolve(g: Graph, kind: str, x: Value, *parameters: Value | None, **options: Any) -> None:
    """Winograd spreads rounding errors, NaN and infinities over a tile."""
    tiles = g.winograd and options["kernel_shape"] == [3, 3] and options["strides"] == [1, 1]
    if tiles and g.poisons:
        raise Rejected
    y = g.add(kind, x, *parameters, **options)
    y.blur = RELATIVE_NOISE * largest(y.array) if tiles else 0


@step
def convolution(g: Graph) -> None:
    x = filled(g, range(3, 6))
    group = g.random.choice([size for size in range(1, x.shape[1] + 1) if x.shape[1] % size == 0])
    options, filters = window(g, x, True), g.random.choice([1, 1, 2, 5, 8])
    bias = g.weight(group * filters) if g.flag() else None
    if g.random.random() < (0.3 if g.poisons else 0.7):
        weights = g.weight(group * filters, x.shape[1] // group, *options["kernel_shape"])
        convolve(g, "Conv", x, weights, bias, group=group, **options)
    else:
        weights = g.given(g.poisoned(g.floats([x.shape[1], filters, *options["kernel_shape"]])), np.float32)
        extra = [g.random.randrange(stride) * ("pads" in options) for stride in options["strides"]]
        convolve(g, "ConvTranspose", x, weights, bias, group=group, output_padding=extra, **options)


@step
def open_channels(g: Graph) -> None:
    """A constant filter, wide enough to be packed, over an input that does not say how many channels it has."""
    channels = g.random.choice([3, 8, 16, 32])
    axis, shape = g.random.choice([1, 3]), [1, g.random.randint(4, 12), g.random.randint(4, 12)]
    x = g.input(g.floats([*shape[:axis], channels, *shape[axis:]]), open_axis=axis)
    if axis == 3:
        x = g.move("Transpose", x, perm=[0, 3, 1, 2])
    options = window(g, x, True)
    weights = g.constant(g.floats([g.random.choice([8, 16, 40]), channels, *options["kernel_shape"]]), np.float32)
    convolve(g, "Conv", g.move("Relu", x) if g.flag() else x, weights, **options)


@step
def pool(g: Graph) -> None:
    x = filled(g, range(3, 6))
    # The oracles' maxima drop a NaN, and so does the reference evaluator's average over a window.
    kinds = ["GlobalAveragePool", "AveragePool", "MaxPool", "GlobalMaxPool"]
    kind = g.random.choice(kinds[: 1 if g.oracle is reference else 2] if g.poisons else kinds)
    if g.oracle is reference and kind == "GlobalMaxPool" and x.rank != 4:
        # It pools the last two axes, whatever the rank.
        raise Rejected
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
    if mode != "nearest" and g.flag():
        target = [nothing, g.given([*x.shape[:2], g.size() + 2, g.size() + 2])]
    else:
        # The reference evaluator divides by a scale in doubles, and aligns corners with a fractional length.
        scales = [1, 2, 4] if g.oracle is reference else [1, 2, 3, 1 / 3, 0.3, 0.5, 2 / 3, 0.7, 1.5, 5 / 3, 2.2]
        scale = g.given([1, 1, *g.random.choices(scales, k=2)], np.float32)
        scale.steady = True
        target = [scale]
        if (np.floor(scale.array * x.shape) == x.shape).all():
            # ONNX Runtime then copies the input, where PyTorch does so only in some modes.
            raise Rejected
    y = g.add("Resize", x, nothing, *target, exact=mode == "nearest", **options)
    if mode != "nearest":
        # A place that is rounded moves weight between neighbours.
        y.blur, y.overspreads = 1e-6 * largest(x.array), True


@step
def grid_sample(g: Graph) -> None:
    x = filled(g, range(4, 5))
    # Odd multiples of 1/64 never fall on an element, where oracles differ in which neighbours they weigh by 0.
    grid = (2 * g.numbers.integers(-40, 40, [x.shape[0], 3, g.size(), 2]) + 1) / 64
    padding = "zeros" if g.poisons else g.random.choice(["zeros", "border", "reflection"])
    g.add("GridSample", x, g.given(grid, np.float32), padding_mode=padding)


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
    # The reference evaluator adds the zero point before it rounds, so an odd one moves ties.
    offset = g.random.randrange(-8, 9, 2 if g.oracle is reference else 1)
    scale, zero = g.constant(0.25, np.float32), g.constant(middle + offset, dtype)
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
    """Carries a tensor that may grow, stacks its maxima, and may break off."""
    x = filled(g, SOME)
    grown = helper.make_node("Concat", ["a", "a"], ["b"], axis=0) if g.flag() else helper.make_node("Neg", ["a"], ["b"])
    last = helper.make_node("Constant", [], ["last"], value=numpy_helper.from_array(np.array(g.random.randint(0, 2))))
    goes_on = (
        helper.make_node("Less", ["i", "last"], ["on"]) if g.flag() else helper.make_node("Identity", ["go"], ["on"])
    )
    nodes = [grown, last, goes_on, helper.make_node("ReduceMax", ["b"], ["max"])]
    # The reference evaluator stacks only vectors as the specification says.
    nodes.append(helper.make_node("Constant", [], ["flat"], value=numpy_helper.from_array(np.array([-1]))))
    nodes.append(helper.make_node("Reshape", ["max", "flat"], ["top"]))
    kinds = {"i": TensorProto.INT64, "go": TensorProto.BOOL, "on": TensorProto.BOOL}
    ends = [
        [helper.make_tensor_value_info(n, kinds.get(n, TensorProto.FLOAT), [] if n in kinds else None) for n in names]
        for names in (["i", "go", "a"], ["on", "b", "top"])
    ]
    body = helper.make_graph(nodes, "body", ends[0], ends[1])
    # The reference evaluator takes a missing condition for a false one.
    starts = g.given(True, bool) if g.oracle is reference or g.flag() else None
    g.add_all("Loop", [g.given(g.random.randint(1, 3)), starts, x], 2, True, body=body)


@step
def non_finite(g: Graph) -> None:
    """A NaN or an infinity must reach the results that are computed from it, and no others."""
    g.poisons = True
    try:
        g.random.choice([convolution, convolution, resize, grid_sample, pool, matmul, running, pad, gather])(g)
    finally:
        g.poisons = False
