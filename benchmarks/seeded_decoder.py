"""Writes a decoder of a Llama's shape with seeded random weights, for measuring large models without downloading one.

The folder gets model.onnx, its weights in model.onnx.data, and config.json. There is no tokenizer, so give
`mlc generate` its prompt with --prompt-ids.
"""

import argparse
import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WEIGHTS_FILE = "model.onnx.data"
EPSILON = 1e-5
# How many weights are in memory at once.
CHUNK = 1 << 20
# How many 4-bit weights share a scale.
BLOCK = 32


@dataclass(frozen=True)
class Config:
    """The fields have their names in config.json."""

    num_hidden_layers: int
    hidden_size: int
    intermediate_size: int
    num_attention_heads: int
    num_key_value_heads: int
    vocab_size: int
    max_position_embeddings: int
    rope_theta: float
    tie_word_embeddings: bool

    @property
    def head_size(self) -> int:
        return self.hidden_size // self.num_attention_heads


CONFIGS = {
    "tiny": Config(2, 64, 160, 4, 2, 512, 1024, 1e4, True),
    # Llama 3.2 1B, with the context that it has before its rotary frequencies are stretched.
    "1b": Config(16, 2048, 8192, 32, 8, 128256, 8192, 5e5, True),
    # Llama 2 7B.
    "7b": Config(32, 4096, 11008, 32, 32, 32000, 4096, 1e4, False),
}


class Graph:
    """An ONNX graph whose weights go to their file as they are made."""

    def __init__(self, weights: BinaryIO) -> None:
        self.weights = weights
        self.proto = onnx.GraphProto(name="main_graph")

    def op(self, kind: str, *inputs: str, outputs: Sequence[str] = (), **attributes: Any) -> str:
        """Adds a node, and returns its first output."""
        name = f"{kind}_{len(self.proto.node)}"
        self.proto.node.append(helper.make_node(kind, inputs, outputs or [name], name, **attributes))
        return self.proto.node[-1].output[0]

    def constant(self, value: Any, dtype: type = np.int64) -> str:
        return self.op("Constant", value=numpy_helper.from_array(np.array(value, dtype)))

    def weight(self, name: str, element: int, shape: Sequence[int], chunks: Iterable[np.ndarray]) -> str:
        self.weights.write(bytes(-self.weights.tell() % 64))
        offset = self.weights.tell()
        for chunk in chunks:
            self.weights.write(chunk.tobytes())
        tensor = self.proto.initializer.add(name=name, data_type=element, dims=shape)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in {"location": WEIGHTS_FILE, "offset": offset, "length": self.weights.tell() - offset}.items():
            tensor.external_data.add(key=key, value=str(value))
        return name

    def floats(self, name: str, values: np.ndarray) -> str:
        return self.weight(name, TensorProto.FLOAT, values.shape, [values.astype(np.float32)])


class Decoder(ABC):
    """Llama's structure. A subclass spells its parts as one exporter does."""

    opsets: tuple[tuple[str, int], ...]
    # The name of the cache's last dimension, if the exporter leaves it open.
    open_head_size: str | None = None

    def __init__(self, config: Config, graph: Graph, seed: int) -> None:
        self.config, self.graph, self.op = config, graph, graph.op
        self.random = np.random.default_rng(seed)

    @abstractmethod
    def embed(self) -> str:
        """Looks up input_ids, and prepares what the layers share."""

    @abstractmethod
    def add_and_normalize(self, name: str, x: str, addend: str | None) -> tuple[str, str]:
        """The sum, and its RMS normalisation."""

    @abstractmethod
    def project(self, name: str, x: str, depth: int, columns: int) -> str: ...

    @abstractmethod
    def attend(self, name: str, x: str, past: list[str], present: list[str]) -> str: ...

    @abstractmethod
    def unembed(self, x: str) -> None:
        """Computes the logits."""

    def draw(self, rows: int, columns: int, depth: int) -> Iterator[np.ndarray]:
        """A matrix, some rows at a time. A sum over `depth` of its values keeps an activation's variance."""
        step = max(1, CHUNK // columns)
        for row in range(0, rows, step):
            values = self.random.random((min(step, rows - row), columns), np.float32)
            values -= 0.5
            values *= math.sqrt(12 / depth)
            yield values

    def matrix(self, name: str, rows: int, columns: int, depth: int) -> str:
        return self.graph.weight(name, TensorProto.FLOAT, [rows, columns], self.draw(rows, columns, depth))

    def table(self) -> str:
        c = self.config
        return self.matrix("model.embed_tokens.weight", c.vocab_size, c.hidden_size, c.hidden_size)

    def gain(self, name: str) -> str:
        return self.graph.floats(f"{name}.weight", self.random.uniform(0.5, 1.5, self.config.hidden_size))

    def frequencies(self) -> np.ndarray:
        return self.config.rope_theta ** -(np.arange(0, self.config.head_size, 2) / self.config.head_size)

    def add_input(self, name: str, element: int, shape: list[int | str]) -> None:
        self.graph.proto.input.append(helper.make_tensor_value_info(name, element, shape))

    def add_output(self, name: str, shape: list[int | str]) -> None:
        self.graph.proto.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))

    def add_cache(self, layer: int) -> tuple[list[str], list[str]]:
        """The names of a layer's keys and values, before a call and after it."""
        heads, size = self.config.num_key_value_heads, self.open_head_size or self.config.head_size
        past = [f"past_key_values.{layer}.{part}" for part in ("key", "value")]
        present = [f"present.{layer}.{part}" for part in ("key", "value")]
        for before, after in zip(past, present, strict=True):
            self.add_input(before, TensorProto.FLOAT, ["batch_size", heads, "past_sequence_length", size])
            self.add_output(after, ["batch_size", heads, "total_sequence_length", size])
        return past, present

    def feed_forward(self, name: str, x: str) -> str:
        narrow, wide = self.config.hidden_size, self.config.intermediate_size
        gate, up = (self.project(f"{name}.{part}", x, narrow, wide) for part in ("gate_proj", "up_proj"))
        gated = self.op("Mul", self.op("Mul", gate, self.op("Sigmoid", gate)), up)
        return self.project(f"{name}.down_proj", gated, wide, narrow)

    def build(self) -> onnx.ModelProto:
        c = self.config
        self.add_input("input_ids", TensorProto.INT64, ["batch_size", "sequence_length"])
        self.add_input("attention_mask", TensorProto.INT64, ["batch_size", "total_sequence_length"])
        self.add_output("logits", ["batch_size", "sequence_length", c.vocab_size])
        x, addend = self.embed(), None
        for layer in range(c.num_hidden_layers):
            name = f"model.layers.{layer}"
            x, normal = self.add_and_normalize(f"{name}.input_layernorm", x, addend)
            attended = self.attend(f"{name}.attn", normal, *self.add_cache(layer))
            addend = self.project(f"{name}.attn.o_proj", attended, c.hidden_size, c.hidden_size)
            x, normal = self.add_and_normalize(f"{name}.post_attention_layernorm", x, addend)
            addend = self.feed_forward(f"{name}.mlp", normal)
        self.unembed(self.add_and_normalize("model.norm", x, addend)[1])
        opsets = [helper.make_opsetid(domain, version) for domain, version in self.opsets]
        return helper.make_model(self.graph.proto, opset_imports=opsets, ir_version=10)


class FloatDecoder(Decoder):
    """f32 in standard operators, as Optimum exports it."""

    opsets = (("", 18),)

    def embed(self) -> str:
        op, constant = self.op, self.graph.constant
        self.add_input("position_ids", TensorProto.INT64, ["batch_size", "sequence_length"])
        positions = op("Cast", op("Unsqueeze", "position_ids", constant([1, 3])), to=TensorProto.FLOAT)
        angles = op("Mul", positions, constant(np.tile(self.frequencies(), 2), np.float32))
        self.cos, self.sin = op("Cos", angles), op("Sin", angles)
        self.mask = self.causal_mask()
        self.embeddings = self.table()
        return op("Gather", self.embeddings, "input_ids")

    def causal_mask(self) -> str:
        op, constant = self.op, self.graph.constant
        new, total = (op("Gather", op("Shape", name), constant(1)) for name in ("input_ids", "attention_mask"))
        keys = op("Range", constant(0), total, constant(1))
        queries = op("Unsqueeze", op("Range", op("Sub", total, new), total, constant(1)), constant([1]))
        unpadded = op("Cast", op("Unsqueeze", "attention_mask", constant([1, 2])), to=TensorProto.BOOL)
        seen = op("And", op("LessOrEqual", keys, queries), unpadded)
        return op("Where", seen, constant(0, np.float32), constant(np.finfo(np.float32).min, np.float32))

    def add_and_normalize(self, name: str, x: str, addend: str | None) -> tuple[str, str]:
        op, constant = self.op, self.graph.constant
        x = op("Add", x, addend) if addend else x
        mean = op("ReduceMean", op("Pow", x, constant(2, np.float32)), constant([-1]))
        inverse = op("Div", constant(1, np.float32), op("Sqrt", op("Add", mean, constant(EPSILON, np.float32))))
        return x, op("Mul", self.gain(name), op("Mul", x, inverse))

    def project(self, name: str, x: str, depth: int, columns: int) -> str:
        return self.op("MatMul", x, self.matrix(f"{name}.weight", depth, columns, depth))

    def project_heads(self, name: str, x: str, heads: int) -> str:
        size = self.config.head_size
        flat = self.project(name, x, self.config.hidden_size, heads * size)
        split = self.op("Reshape", flat, self.graph.constant([0, 0, heads, size]))
        return self.op("Transpose", split, perm=[0, 2, 1, 3])

    def rotate(self, x: str) -> str:
        op, constant, size = self.op, self.graph.constant, self.config.head_size
        low = op("Slice", x, constant([0]), constant([size // 2]), constant([3]))
        high = op("Slice", x, constant([size // 2]), constant([size]), constant([3]))
        turned = op("Concat", op("Neg", high), low, axis=3)
        return op("Add", op("Mul", x, self.cos), op("Mul", turned, self.sin))

    def repeat_heads(self, x: str) -> str:
        op, constant, c = self.op, self.graph.constant, self.config
        group = c.num_attention_heads // c.num_key_value_heads
        if group == 1:
            return x
        repeated = op("Expand", op("Unsqueeze", x, constant([2])), constant([1, 1, group, 1, 1]))
        batch, rest = op("Shape", x, end=1), op("Shape", x, start=2)
        return op("Reshape", repeated, op("Concat", batch, constant([c.num_attention_heads]), rest, axis=0))

    def attend(self, name: str, x: str, past: list[str], present: list[str]) -> str:
        op, constant, c = self.op, self.graph.constant, self.config
        queries = self.rotate(self.project_heads(f"{name}.q_proj", x, c.num_attention_heads))
        keys = self.rotate(self.project_heads(f"{name}.k_proj", x, c.num_key_value_heads))
        values = self.project_heads(f"{name}.v_proj", x, c.num_key_value_heads)
        keys = self.repeat_heads(op("Concat", past[0], keys, axis=2, outputs=[present[0]]))
        values = self.repeat_heads(op("Concat", past[1], values, axis=2, outputs=[present[1]]))
        scores = op("MatMul", queries, op("Transpose", keys, perm=[0, 1, 3, 2]))
        scores = op("Add", op("Mul", scores, constant(c.head_size**-0.5, np.float32)), self.mask)
        mixed = op("MatMul", op("Softmax", scores, axis=-1), values)
        return op("Reshape", op("Transpose", mixed, perm=[0, 2, 1, 3]), constant([0, 0, c.hidden_size]))

    def unembed(self, x: str) -> None:
        c = self.config
        if c.tie_word_embeddings:
            weight = self.op("Transpose", self.embeddings, perm=[1, 0])
        else:
            weight = self.matrix("lm_head.weight", c.hidden_size, c.vocab_size, c.hidden_size)
        self.op("MatMul", x, weight, outputs=["logits"])


class Int4Decoder(Decoder):
    """4-bit weights in ONNX Runtime's own operators, as its GenAI builder writes them. There are no position_ids."""

    opsets = (("", 22), ("com.microsoft", 1))
    open_head_size = "kv_cache_dim"

    def own_op(self, kind: str, *inputs: str, **attributes: Any) -> str:
        return self.op(kind, *inputs, domain="com.microsoft", **attributes)

    def quantized(self, name: str, depth: int, columns: int) -> tuple[str, str]:
        """The codes, two a byte with a zero point of 8, and each block's scale."""
        scales = []

        def pack(values: np.ndarray) -> np.ndarray:
            blocks = values.reshape(-1, BLOCK)
            # The value of the largest magnitude gets the code 0, since the other side has one step fewer.
            scale = np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1, keepdims=True), axis=1) / -8
            scales.append(scale)
            codes = np.minimum(blocks / scale + 8.5, 15).astype(np.uint8)
            return codes[:, ::2] | codes[:, 1::2] << 4

        shape = [columns, depth // BLOCK]
        chunks = map(pack, self.draw(columns, depth, depth))
        codes = self.graph.weight(f"{name}.MatMul.weight_Q4", TensorProto.UINT8, [*shape, BLOCK // 2], chunks)
        return codes, self.graph.weight(f"{name}.MatMul.weight_scales", TensorProto.FLOAT, shape, scales)

    def embed(self) -> str:
        op, constant, c = self.op, self.graph.constant, self.config
        angles = np.outer(np.arange(c.max_position_embeddings), self.frequencies())
        self.rotary = [self.graph.floats("cos_cache", np.cos(angles)), self.graph.floats("sin_cache", np.sin(angles))]
        last = op("Sub", op("ReduceSum", "attention_mask", constant([1]), keepdims=0), constant([1]))
        total = op("Gather", op("Shape", "attention_mask"), constant(1))
        self.lengths = [op("Cast", length, to=TensorProto.INT32) for length in (last, total)]

        self.head = codes, scales = self.quantized("lm_head", c.hidden_size, c.vocab_size)
        if not c.tie_word_embeddings:
            return op("Gather", self.table(), "input_ids")
        rows = op("Reshape", codes, constant([c.vocab_size, c.hidden_size // 2]))
        layout = {"bits": 4, "block_size": BLOCK, "gather_axis": 0, "quantize_axis": 1}
        return self.own_op("GatherBlockQuantized", rows, "input_ids", scales, **layout)

    def add_and_normalize(self, name: str, x: str, addend: str | None) -> tuple[str, str]:
        gain = self.gain(name)
        if not addend:
            return x, self.op("SimplifiedLayerNormalization", x, gain, epsilon=EPSILON, axis=-1, stash_type=1)
        outputs = [f"{name}.output_0", "", "", f"{name}.output_3"]
        self.own_op("SkipSimplifiedLayerNormalization", x, addend, gain, epsilon=EPSILON, outputs=outputs)
        return outputs[3], outputs[0]

    def multiply(self, x: str, weight: tuple[str, str], depth: int, columns: int, outputs: Sequence[str] = ()) -> str:
        layout = {"K": depth, "N": columns, "bits": 4, "block_size": BLOCK}
        return self.own_op("MatMulNBits", x, *weight, accuracy_level=4, outputs=outputs, **layout)

    def project(self, name: str, x: str, depth: int, columns: int) -> str:
        return self.multiply(x, self.quantized(name, depth, columns), depth, columns)

    def attend(self, name: str, x: str, past: list[str], present: list[str]) -> str:
        c = self.config
        columns = c.hidden_size + 2 * c.num_key_value_heads * c.head_size
        packed = self.project(f"{name}.qkv_proj", x, c.hidden_size, columns)
        return self.own_op(
            "GroupQueryAttention",
            *[packed, "", "", *past, *self.lengths, *self.rotary, "", "", ""],
            outputs=[f"{name}.output_0", *present],
            num_heads=c.num_attention_heads,
            kv_num_heads=c.num_key_value_heads,
            scale=c.head_size**-0.5,
            local_window_size=-1,
            softcap=0.0,
            do_rotary=1,
            rotary_interleaved=0,
        )

    def unembed(self, x: str) -> None:
        self.multiply(x, self.head, self.config.hidden_size, self.config.vocab_size, outputs=["logits"])


DECODERS: dict[str, type[Decoder]] = {"f32": FloatDecoder, "int4": Int4Decoder}


def write_decoder(config: Config, precision: str, seed: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / WEIGHTS_FILE, "wb") as weights:
        model = DECODERS[precision](config, Graph(weights), seed).build()
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    # With no end token, every run decodes as many tokens as it asks for.
    fields = {"model_type": "llama", "rms_norm_eps": EPSILON, **asdict(config)}
    (folder / "config.json").write_text(json.dumps(fields, indent=2) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shape", choices=CONFIGS)
    parser.add_argument("precision", choices=DECODERS)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    write_decoder(CONFIGS[options.shape], options.precision, options.seed, options.folder)


if __name__ == "__main__":
    main()
