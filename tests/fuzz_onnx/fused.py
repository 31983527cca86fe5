"""Single nodes of ONNX Runtime's own operators."""

import numpy as np
from case import Case, maker
from onnx import TensorProto


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


@maker
def mat_mul_n_bits(c: Case) -> None:
    bits, block = c.pick(2, 4, 4, 8), c.pick(16, 32, 64, 128, 256)
    columns, depth = c.pick(1, 5, 32), c.pick(block, 3 * block, 2 * block + 7, 10)
    blocks = ceil_div(depth, block)
    rows = (-1,) if c.maybe() else (columns, -1)
    zero = c.pick("", "packed", "float" if bits < 8 else "packed")
    if zero == "packed":
        zero = c.weight(c.integers(256, columns, ceil_div(blocks * bits, 8)).reshape(rows))
    elif zero == "float":
        zero = c.weight(((c.floats(columns, blocks) + 1) * 2 ** (bits - 1)).reshape(rows))
    # ONNX Runtime departs from its own schema when it reorders longer blocks.
    reorders = bits == 4 and block <= 64 and depth % block == 0 and c.maybe()
    batch = c.pick([], [3], [2, 5])
    inputs = [
        c.input(c.floats(*batch, depth), ["B", "S"][: len(batch)]),
        c.weight(c.integers(256, columns, blocks, block * bits // 8)),
        c.weight((c.floats(columns, blocks) / 2**bits).reshape(rows)),
        zero,
        c.weight(c.integers(blocks, depth, dtype=np.int32)) if reorders else "",
        c.weight(c.floats(columns)) if c.maybe() else "",
    ]
    c.node("MatMulNBits", inputs, K=depth, N=columns, bits=bits, block_size=block)


@maker
def gather_block_quantized(c: Case) -> None:
    element = c.pick(TensorProto.UINT8, TensorProto.UINT8, TensorProto.UINT4, TensorProto.INT4)
    in_bytes, block = element == TensorProto.UINT8, c.pick(16, 32)
    bits = c.pick(2, 4, 4, 8) if in_bytes else 4
    shape = [c.pick(3, 20), *c.pick([], [3]), c.pick(16, 48, 72, 96 if in_bytes else 37)]
    axis, gathered = (len(shape) - 1, 0) if in_bytes else c.random.choices(range(len(shape)), k=2)
    blocks = [*shape[:axis], ceil_div(shape[axis], block), *shape[axis + 1 :]]

    def codes(sizes: list[int]) -> str:
        if in_bytes:
            return c.weight(c.integers(256, *sizes[:-1], ceil_div(sizes[-1] * bits, 8)))
        return c.weight(c.integers(16, *sizes, dtype=np.int8) - 8 * (element == TensorProto.INT4), element)

    indices = c.integers(2 * shape[gathered], *c.pick([], [4], [2, 3]), dtype=c.pick(np.int32, np.int64))
    inputs = [
        codes(shape),
        c.input(np.asarray(indices - shape[gathered]), ["B", "S"]),
        c.weight(c.floats(*blocks)),
        codes(blocks) if c.maybe() else "",
    ]
    c.node("GatherBlockQuantized", inputs, bits=bits, block_size=block, gather_axis=gathered, quantize_axis=axis)


@maker
def dequantize_linear(c: Case) -> None:
    element, block = c.pick(TensorProto.UINT4, TensorProto.INT4), c.pick(4, 16)
    shape, axis = [c.pick(9, 32), c.pick(15, 48)], c.pick(0, 1)
    blocks = [ceil_div(size, block) if i == axis else size for i, size in enumerate(shape)]

    def codes(sizes: list[int]) -> str:
        return c.weight(c.integers(16, *sizes, dtype=np.int8) - 8 * (element == TensorProto.INT4), element)

    inputs = [codes(shape), c.weight(c.floats(*blocks)), codes(blocks) if c.maybe() else ""]
    c.node("DequantizeLinear", inputs, domain="", axis=axis, block_size=block)


@maker
def norm(c: Case) -> None:
    shape = [*c.pick([2, 3], [1, 5], [4]), c.pick(7, 32)]
    names = ["B", "S"][3 - len(shape) :]
    x, epsilon = c.input(c.floats(*shape), names), c.pick(None, 0.1)
    kind = c.pick("SimplifiedLayerNormalization", "SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
    if kind == "SimplifiedLayerNormalization":
        axis = c.pick(-1, -2)
        c.node(kind, [x, c.weight(c.floats(*shape[axis:]))], c.pick("y", "y,inverse"), "", axis=axis, epsilon=epsilon)
        return
    skip = c.pick(shape, shape[-2:], [1, *shape[-2:]] if len(shape) == 3 else shape)
    inputs = [x, c.input(c.floats(*skip), names if skip == shape else []), c.weight(c.floats(shape[-1]))]
    inputs += [c.weight(c.floats(shape[-1])) if c.maybe() else "" for _ in range(1 + ("Simplified" not in kind))]
    c.node(kind, inputs, c.pick("y", "y,,,sum", "y,mean,inverse,sum"), epsilon=epsilon)


@maker
def rotary_embedding(c: Case) -> None:
    batch, heads, count, features = c.pick(1, 2), c.pick(1, 3), c.pick(1, 5), c.pick(8, 16)
    width = c.pick(0, 0, 4, features)
    merged, standard = c.maybe(), c.maybe()
    if merged:
        x = c.input(c.floats(batch, count, heads * features), ["B", "S"])
    else:
        x = c.input(c.floats(batch, heads, count, features), ["B", None, "S"])
    pairs = (width or features) // 2
    tables = [c.weight(c.floats(20, pairs)) for _ in range(2)]
    attributes = {"interleaved": c.pick(0, 1), "rotary_embedding_dim": width}
    if width or (standard and merged) or c.maybe():
        attributes["num_heads"] = heads
    if not standard:
        shape = c.pick([1], [batch, count])
        positions = c.input(c.integers(15, *shape, dtype=np.int64), ["B", "S"] if len(shape) == 2 else [])
        c.node("RotaryEmbedding", [x, positions, *tables], scale=c.pick(None, 2.0), **attributes)
    elif c.maybe():
        angles = [c.input(c.floats(batch, count, pairs), ["B", "S"]) for _ in range(2)]
        c.node("RotaryEmbedding", [x, *angles], domain="", **attributes)
    else:
        positions = c.input(c.integers(20, batch, count, dtype=np.int64), ["B", "S"])
        c.node("RotaryEmbedding", [x, *tables, positions], domain="", **attributes)


def padding_mask(c: Case, shape: list[int] | None, keys: int) -> str:
    if not shape:
        return ""
    # Beside -10000 for padding, a score keeps three decimals.
    c.tolerance = 2e-3
    return c.input(c.integers(keys + 1 if len(shape) == 1 else 2, *shape, dtype=np.int32))


@maker
def multi_head_attention(c: Case) -> None:
    c.dtype = np.float32
    batch, heads, count, features = c.pick(1, 2), c.pick(1, 3), c.pick(1, 5), c.pick(4, 16)
    by_head, new = c.maybe(0.2), c.pick(count, count, 7)
    past = None if by_head else c.pick(None, 0, 3)
    total = new + (past or 0)
    widths = [features, features if by_head or past is not None else c.pick(features, 6)]
    length = "S" if new == count else "L"
    inputs = [c.input(c.floats(batch, count, heads * features), ["B", "S"])]
    for width in widths:
        if by_head:
            inputs.append(c.input(c.floats(batch, heads, new, width), ["B", None, length]))
        else:
            inputs.append(c.input(c.floats(batch, new, heads * width), ["B", length]))
    inputs.append(c.weight(c.floats(heads * (features + sum(widths)))) if c.maybe() else "")
    mask = c.pick(None, None, [batch], [3 * batch + 2], [batch, total], [batch, count, total])
    inputs.append(padding_mask(c, mask, total))
    inputs.append(c.input(c.floats(c.pick(1, batch), c.pick(1, heads), count, total)) if c.maybe() else "")
    if past is not None:
        inputs += [c.input(c.floats(batch, heads, past, width), ["B", None, "P"]) for width in widths]
    causal = c.pick(0, 1)
    # ONNX Runtime shows a hidden score as the lowest finite number.
    outputs = "y" if by_head else c.pick("y,k,v" if past is not None else "y", "y,k,v" if causal else "y,k,v,scores")
    attributes = {"scale": c.pick(None, 0.7), "mask_filter_value": c.pick(None, -3.0), "unidirectional": causal}
    c.node("MultiHeadAttention", inputs, outputs, num_heads=heads, **attributes)
    c.declare_last_output()


@maker
def group_query_attention(c: Case) -> None:
    groups, members, features = c.pick(1, 2), c.pick(1, 3), c.pick(16, 32)
    heads, count, before = groups * members, c.pick(1, 5), c.pick(0, 0, 4)
    # ONNX Runtime takes several tokens after the prompt only for one row.
    batch = 1 if before and count > 1 else c.pick(1, 3)
    total, spare = before + count, c.pick(0, 0, 0, count, 6)
    lasts = np.full(batch, total - 1, np.int32)
    padded = c.maybe()
    if padded:
        lasts[1:] = c.numbers.integers(count - 1 if before else 0, total, batch - 1)
    if c.maybe():
        inputs = [c.input(c.floats(batch, count, (heads + 2 * groups) * features), ["B", "S"]), "", ""]
    else:
        inputs = [c.input(c.floats(batch, count, n * features), ["B", "S"]) for n in (heads, groups, groups)]
    fixed = bool(spare or (padded and before))
    for _ in range(2):
        past = c.floats(batch, groups, before + spare, features)
        inputs.append(c.input(past, ["B", None, "P", "D"], fixed) if before or spare or count > 1 else "")
    inputs += [c.input(lasts, ["B"]), c.input(np.array(total, np.int32).reshape(c.pick([], [1])))]
    rotates, pairs = c.maybe(0.6), c.pick(8, features // 2)
    inputs += [c.weight(c.floats(20, pairs)) if rotates else "" for _ in range(2)]
    inputs.append(c.input(c.integers(15, batch, count, dtype=np.int64), ["B", "S"]) if rotates and c.maybe() else "")
    inputs.append(c.input(c.floats(c.pick(1, batch), c.pick(1, heads), count, total)) if c.maybe() else "")
    inputs.append(c.weight(c.floats(heads) * 3) if c.maybe(0.2) else "")
    causal = c.pick(1, 1, 1, 0)
    attributes = {
        "causal": causal,
        "do_rotary": int(rotates),
        # What a padding token sees through a window means nothing.
        "local_window_size": c.pick(-1, 1, 3) if causal and (before or not padded) else -1,
        "rotary_interleaved": c.pick(0, 1),
        "scale": c.pick(None, 0.0, 0.7),
        "smooth_softmax": c.pick(None, None, 0, 1),
        "softcap": c.pick(None, 0.0, 0.5),
    }
    c.node("GroupQueryAttention", inputs, "y,k,v", num_heads=heads, kv_num_heads=groups, **attributes)


def codes(c: Case, dtype: type, *shape: int) -> np.ndarray:
    """Small enough that ONNX Runtime's AVX2 kernels do not saturate."""
    return np.asarray(c.integers(100, *shape, dtype=np.int32) - 50 * (dtype == np.int8), dtype)


@maker
def self_attention(c: Case) -> None:
    c.dtype = np.float32
    batch, heads, count, features, depth = c.pick(1, 2), c.pick(1, 3), c.pick(1, 5), c.pick(4, 16), c.pick(8, 20)
    past, is_quantized = c.pick(None, None, 3), c.maybe()
    total, width = count + (past or 0), heads * features
    widths = [width, width, 2 * width] if past is None and not is_quantized and c.maybe() else None
    columns = sum(widths) if widths else 3 * width
    shapes = [None, [batch], [2 * batch], [3 * batch + 2], [batch, total], [batch, count, total]]
    mask = padding_mask(c, c.pick(*shapes), total)
    cache = c.input(c.floats(2, batch, heads, past, features), [None, "B", None, "P"]) if past else ""
    # ONNX Runtime lets a query whose keys are all padding see the later ones too.
    options = {"num_heads": heads, "scale": c.pick(None, 0.7), "unidirectional": int(not mask and c.maybe())}
    outputs, bias = "y,present" if past else "y", c.weight(c.floats(columns))
    if is_quantized:
        dtype, each = c.pick(np.uint8, np.int8), c.pick([], [columns])
        x, weight = c.input(codes(c, np.uint8, batch, count, depth), ["B", "S"]), codes(c, dtype, depth, columns)
        scales = [c.input(np.array(0.02, np.float32)), c.weight(c.floats(*each) / 50)]
        zeros = [c.input(codes(c, np.uint8)), c.weight(codes(c, dtype, *each))] if c.maybe(0.7) else ["", ""]
        c.tolerance = max(c.tolerance, 2e-4)
        c.node("QAttention", [x, c.weight(weight), bias, *scales, mask, *zeros, cache], outputs, **options)
        return
    shift = c.input(c.floats(c.pick(1, batch), c.pick(1, heads), count, total)) if not past and c.maybe() else ""
    inputs = [c.input(c.floats(batch, count, depth), ["B", "S"]), c.weight(c.floats(depth, columns)), bias]
    c.node("Attention", [*inputs, mask, cache, shift], outputs, qkv_hidden_sizes=widths, **options)


@maker
def embed_layer_normalization(c: Case) -> None:
    c.dtype = np.float32
    shape, width, has_segments = [c.pick(1, 3), c.pick(1, 6)], c.pick(5, 32), c.maybe(0.6)

    def ids(stop: int, sizes: list[int]) -> str:
        return c.input(c.integers(stop, *sizes, dtype=np.int32), ["B", "S"] if sizes == shape else [])

    inputs = [ids(9, shape), ids(2, shape) if has_segments else "", *(c.weight(c.floats(9, width)) for _ in range(2))]
    inputs += [c.weight(c.floats(2, width)) if has_segments else "", *(c.weight(c.floats(width)) for _ in range(2))]
    inputs += [ids(2, shape) if c.maybe() else "", ids(9, c.pick(shape, [1, shape[1]])) if c.maybe() else ""]
    c.node("EmbedLayerNormalization", inputs, c.pick("y,lengths", "y,lengths,sum"), epsilon=c.pick(None, 0.1))


@maker
def gelu(c: Case) -> None:
    c.dtype = np.float32
    kind, x = c.pick("Gelu", "BiasGelu", "FastGelu", "QuickGelu"), c.input(4 * c.floats(3, 20), ["B"])
    bias = [c.weight(c.floats(20))] if kind == "BiasGelu" or (kind == "FastGelu" and c.maybe()) else []
    c.node(kind, [x, *bias], alpha=c.pick(None, 1.0) if kind == "QuickGelu" else None)


@maker
def fused_convolution(c: Case) -> None:
    c.dtype = np.float32
    choices = {"Relu": None, "Tanh": None, "LeakyRelu": [0.3], "Clip": [-0.2, 0.5], "HardSigmoid": [0.4, 0.3]}
    activation, group = c.pick(*choices), c.pick(1, 2)
    inputs = [c.input(c.floats(2, 4, 6, 6), ["B"]), c.weight(c.floats(8, 4 // group, 3, 3))]
    inputs += [c.weight(c.floats(8)) if c.maybe() else "", c.input(c.floats(2, 8, 3, 3), ["B"]) if c.maybe() else ""]
    window = {"group": group, "pads": [1] * 4, "strides": [2, 2]}
    c.node("FusedConv", inputs, activation=activation, activation_params=choices[activation], **window)


@maker
def fused_product(c: Case) -> None:
    c.dtype = np.float32
    flags = {name: c.pick(0, 1) for name in ("transA", "transB")}
    if c.maybe():
        activation = c.pick("Relu", "LeakyRelu", "HardSigmoid")
        inputs = [c.input(c.floats(4, 4)), c.weight(c.floats(4, 4)), c.weight(c.floats(4))]
        options = {"activation_alpha": 0.3 if activation != "Relu" else None, "alpha": 0.5, "beta": 2.0}
        shift = 0.1 if activation == "HardSigmoid" else None
        c.node("FusedGemm", inputs, activation=activation, activation_beta=shift, **options, **flags)
        return
    flags |= {name: c.pick(0, 1) for name in ("transBatchA", "transBatchB")}
    shape = [3] * c.pick(3, 4)
    c.node("FusedMatMul", [c.input(c.floats(*shape)) for _ in range(2)], alpha=c.pick(None, 0.5), **flags)


@maker
def quantized_product(c: Case) -> None:
    c.dtype = np.float32
    dtype, each = c.pick(np.uint8, np.int8), c.pick([], [1], [20])
    weight, scale = c.weight(codes(c, dtype, 36, 20)), c.weight(c.floats(*each) / 50)
    zero, bias = c.weight(codes(c, dtype, *each)) if c.maybe() else "", c.weight(c.floats(20)) if c.maybe() else ""
    if c.maybe():
        c.node("DynamicQuantizeMatMul", [c.input(c.floats(2, 5, 36), ["B", "S"]), weight, scale, zero, bias])
        return
    x, own_zero = c.input(codes(c, np.uint8, 2, 5, 36), ["B", "S"]), c.input(codes(c, np.uint8)) if c.maybe() else ""
    c.node("MatMulIntegerToFloat", [x, weight, c.input(c.floats()), scale, own_zero, zero, bias])


@maker
def quantized_lstm(c: Case) -> None:
    # ONNX Runtime rounds the activations, and mlc does not.
    c.dtype, c.tolerance = np.float32, 0.02
    directions, hidden, dtype = c.pick(1, 2), 4, c.pick(np.uint8, np.int8)
    each = [directions, *c.pick([], [4 * hidden])]
    inputs = [c.input(c.floats(5, 2, 6), ["S", "B"])]
    inputs += [c.weight(codes(c, dtype, directions, depth, 4 * hidden)) for depth in (6, hidden)]
    inputs += [c.weight(c.floats(directions, 8 * hidden)) if c.maybe() else "", "", "", "", ""]
    for _ in range(2):
        zeros = np.full(each, 0 if dtype == np.int8 else 50, dtype)
        inputs += [c.weight(abs(c.floats(*each)) / 100), c.weight(zeros)]
    direction = "bidirectional" if directions == 2 else "forward"
    c.node("DynamicQuantizeLSTM", inputs, "y,h,c", hidden_size=hidden, direction=direction)
