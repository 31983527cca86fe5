"""What may be an input, and who owns what."""

import gc
import sys
import tempfile
import tracemalloc

import ml_dtypes
import mlc
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from samples import ADD, ROOT, onnx

BLOCK = np.arange(24, dtype=np.float32).reshape(8, 3)


class Producer:
    """Speaks only DLPack."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **keywords):
        return self.array.__dlpack__(**keywords)


class OldProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def field_of_records(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("number", "f4")])
    records["number"] = array
    return records["number"]


LAYOUTS = {
    "read-only": read_only(BLOCK),
    "every other row": BLOCK[::2],
    "reversed": BLOCK[::-1, ::-1],
    "column-major": np.asfortranarray(BLOCK),
    "broadcast": np.broadcast_to(np.float32(2), (8, 3)),
    "big-endian": BLOCK.astype(">f4")[::2],
    "unaligned": np.frombuffer(b"x" + BLOCK.tobytes(), np.float32, offset=1).reshape(8, 3),
    "odd strides": field_of_records(BLOCK),
    "empty": BLOCK[:0],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_right_result(layout):
    array = LAYOUTS[layout]
    [result] = mlc.InferenceSession(ADD).run(None, {"a": array, "b": np.ones(array.shape, np.float32)})
    assert_array_equal(result, array + 1, strict=True)


@pytest.mark.parametrize("producer", [Producer, OldProducer])
def test_dlpack_tensors_are_read_and_given_back(producer):
    session, array = mlc.InferenceSession(ADD), BLOCK.copy()[2::2]
    references = sys.getrefcount(array)
    assert_array_equal(session.run(None, {"a": producer(array), "b": array})[0], 2 * array)
    with pytest.raises(mlc.InvalidArgument):
        session.run(None, {"a": producer(array), "b": "text"})
    gc.collect()
    assert sys.getrefcount(array) == references


def test_a_broken_producer_is_refused():
    class Broken:
        def __dlpack__(self, **keywords):
            return 7

    with pytest.raises(BufferError, match="no tensor"):
        mlc.InferenceSession(ADD).run(None, {"a": Broken(), "b": BLOCK})


@pytest.mark.parametrize("wrap", [np.asarray, Producer])
def test_an_input_is_not_copied(wrap):
    # No machine could copy it, but the model reads only one page.
    size = 2**38
    with tempfile.TemporaryFile() as file:
        file.seek(4 * (size - 1))
        file.write(np.float32(7).tobytes())
        huge = np.memmap(file, np.float32, "r+")
    session = mlc.InferenceSession(onnx("(float[N] x, int64 at) => (float y) { y = Gather(x, at) }"))
    assert session.run(None, {"x": wrap(huge), "at": size - 1}) == [7]


@pytest.mark.parametrize("shapes", [{}, {"a": [8, 3], "b": [8, 3]}])
def test_results_belong_to_the_caller(shapes):
    session = mlc.InferenceSession(ADD, shapes=shapes)
    [first] = session.run(None, {"a": BLOCK, "b": BLOCK})
    [second] = session.run(None, {"a": first, "b": first})
    del session
    gc.collect()
    assert first.flags.owndata and first.flags.writeable
    assert_array_equal(first, 2 * BLOCK)
    assert_array_equal(second, 4 * BLOCK)


def test_calls_leak_no_objects():
    session = mlc.InferenceSession(ADD)
    good, bad = {"a": Producer(BLOCK), "b": BLOCK.astype(">f4")}, {"a": BLOCK, "b": BLOCK.T}
    tracemalloc.start()
    for _ in range(5000):
        session.run(None, good)
        with pytest.raises(mlc.InvalidArgument):
            session.run(None, bad)
    gc.collect()
    kept, _peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 50_000


@pytest.mark.parametrize(
    ("element", "dtype"),
    [
        *((name, name) for name in ("bool", "int8", "uint8", "int16", "uint32", "int64", "uint64", "float16")),
        ("double", "float64"),
        ("bfloat16", ml_dtypes.bfloat16),
    ],
)
def test_each_type_of_element_goes_in_and_out(element, dtype):
    session = mlc.InferenceSession(onnx(f"({element}[N,3] x) => ({element}[3,N] y) {{ y = Transpose(x) }}"))
    assert session.get_inputs()[0].type == f"tensor({element})"
    assert_array_equal(session.run(None, {"x": BLOCK.astype(dtype)})[0], BLOCK.T.astype(dtype), strict=True)


def test_complex_numbers_go_in_and_out():
    vector = "tensor<2xcomplex<f32>>"
    session = mlc.InferenceSession(f"func.func @main(%x: {vector}) -> {vector} {{ return %x : {vector} }}".encode())
    assert session.run(None, {"x": np.array([1j, 2], np.complex64)})[0].tolist() == [1j, 2]


def test_lists_take_the_type_of_the_input_if_it_holds_them():
    session = mlc.InferenceSession(onnx("(uint8[N] x) => (uint8[N] y) { y = Identity(x) }"))
    assert session.run(None, {"x": [0, 255]})[0].tolist() == [0, 255]
    for numbers in ([256], [-1], [0.5], [1j], [float("nan")]):
        with pytest.raises(mlc.InvalidArgument, match="uint8 cannot hold"):
            session.run(None, {"x": numbers})


EDGES = np.array([[0, 1, 0, 2], [0, 0, 0, 0], [3, 0, 0, 0], [0, 1, 1, 0]], np.float32)
FEATURES = np.arange(8, dtype=np.float32).reshape(4, 2) ** 2


def unsorted_with_duplicates(edges):
    assert edges is EDGES
    return scipy.sparse.csr_array(([1.5, 1, 0.5, 3, 1, 1], [3, 1, 3, 0, 2, 1], [0, 3, 3, 4, 6]), shape=(4, 4))


@pytest.mark.parametrize(
    "make",
    [
        *(getattr(scipy.sparse, name) for name in ("csr_array", "csr_matrix", "csc_array", "coo_array", "lil_array")),
        unsorted_with_duplicates,
        np.asarray,
        np.ndarray.tolist,
    ],
)
def test_a_sparse_input_takes_any_format(make):
    session = mlc.InferenceSession(ROOT / "examples/gcn/gcn.mlir")
    assert session.get_inputs()[0] == mlc.NodeArg("edges", "sparse_tensor(float)", [None, None])
    means = (EDGES @ FEATURES + FEATURES) / (EDGES.sum(1, keepdims=True) + 1)
    wanted = np.maximum(means @ np.array([[1, -1], [-1, 1]]), 0)
    assert_allclose(session.run(None, {"edges": make(EDGES), "x": FEATURES})[0], wanted, rtol=1e-5)


def test_a_bad_sparse_input_is_refused():
    session = mlc.InferenceSession(ROOT / "examples/gcn/gcn.mlir")
    damaged = scipy.sparse.csr_array(EDGES)
    damaged.indices[-1] = 99
    for edges in (damaged, np.zeros(4096, np.uint8), scipy.sparse.csr_array(EDGES * 1j)):
        with pytest.raises(mlc.InvalidArgument, match="input 'edges'"):
            session.run(None, {"edges": edges, "x": FEATURES})
    with pytest.raises(mlc.InvalidArgument, match="'x' is dense"):
        session.run(None, {"edges": EDGES, "x": scipy.sparse.csr_array(FEATURES)})


def test_a_sparse_result_is_scipys():
    session = mlc.InferenceSession(b"""
        !csr = tensor<?x4xf32, #sparse_tensor.encoding<{map = (i, j) -> (i : dense, j : compressed)}>>
        !csc = tensor<?x4xf32, #sparse_tensor.encoding<{map = (i, j) -> (j : dense, i : compressed)}>>
        func.func @main(%x: !csr) -> !csc {
          %y = sparse_tensor.convert %x : !csr to !csc
          return %y : !csc
        }""")
    for edges in (EDGES, 0 * EDGES):
        [result] = session.run(None, {"x": scipy.sparse.csr_array(edges)})
        assert result.format == "csc"
        assert_array_equal(result.toarray(), edges, strict=True)


def test_large_integers_in_a_list_are_not_rounded():
    session = mlc.InferenceSession(onnx("(uint64[N] x) => (uint64[N] y) { y = Identity(x) }"))
    for numbers in ([2**63 + 1, 1], [2**53 + 1, 0.0]):
        assert session.run(None, {"x": numbers})[0].tolist() == numbers
