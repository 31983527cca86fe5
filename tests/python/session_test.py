"""Loading a model, describing it and calling it."""

import copy
import pickle
import shutil
from pathlib import Path

import mlc
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import ADD, COUNTER, DATA, DIGITS, HISTORY, onnx

ROWS = np.arange(6, dtype=np.float32).reshape(2, 3)
PICTURE = np.linspace(0, 1, 64, dtype=np.float32).reshape(1, 1, 8, 8)


def classify(session):
    return session.run(None, {session.get_inputs()[0].name: PICTURE})[0]


def test_a_program_for_onnx_runtime_needs_only_its_import_changed():
    ort = mlc
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    providers = [("CUDAExecutionProvider", {"device_id": 0}), "CPUExecutionProvider"]
    session = ort.InferenceSession(ADD, sess_options=options, providers=providers)
    assert session.get_providers() == ort.get_available_providers() == ["CPUExecutionProvider"]
    assert session.get_inputs() == [mlc.NodeArg(name, "tensor(float)", ["N", 3]) for name in "ab"]
    assert session.get_outputs() == [mlc.NodeArg("sum", "tensor(float)", ["N", 3])]
    [result] = session.run(["sum"], {"b": ROWS, "a": ROWS + 1}, ort.RunOptions())
    assert_array_equal(result, 2 * ROWS + 1)


def test_settings_that_mlc_cannot_follow_are_refused():
    with pytest.raises(mlc.InvalidArgument, match="only the CPUExecutionProvider"):
        mlc.InferenceSession(ADD, providers=["CUDAExecutionProvider"])
    options = mlc.SessionOptions()
    with pytest.raises(AttributeError, match="intra_op_threads"):
        options.intra_op_threads = 1
    with pytest.raises(mlc.InvalidArgument, match="set_denormal_as_zero"):
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.intra_op_num_threads = 5000
    with pytest.raises(mlc.InvalidArgument, match="thread count is 5000"):
        mlc.InferenceSession(ADD, options)
    options.optimized_model_filepath = "tuned.onnx"
    with pytest.raises(mlc.InvalidArgument, match="optimized_model_filepath"):
        mlc.InferenceSession(ADD, options)


def test_every_kind_of_source_gives_the_same(tmp_path):
    shutil.copy(DIGITS, tmp_path / "model.onnx")
    mlc.compile_to_file(DIGITS, tmp_path / "digits.so")
    wanted = classify(mlc.InferenceSession(DIGITS, optimize=False))
    assert wanted.sum() == pytest.approx(1)
    compiled = tmp_path / "digits.so"
    for source in (str(DIGITS), DIGITS.read_bytes(), memoryview(DIGITS.read_bytes()), tmp_path, compiled):
        assert_allclose(classify(mlc.InferenceSession(source)), wanted, atol=1e-5)
    assert_allclose(classify(mlc.InferenceSession(compiled.read_bytes())), wanted, atol=1e-5)
    with pytest.raises(mlc.InvalidModel):
        mlc.InferenceSession(compiled.read_bytes(), format="onnx")


def test_a_name_of_the_hub_is_found_in_its_cache(tmp_path, monkeypatch):
    repository, commit = tmp_path / "models--someone--digits", "0" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    shutil.copy(DIGITS, repository / "snapshots" / commit / "model.onnx")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert_array_equal(classify(mlc.InferenceSession("hf:someone/digits")), classify(mlc.InferenceSession(DIGITS)))


@pytest.mark.parametrize(
    ("source", "options", "error", "message"),
    [
        ("missing.onnx", {}, mlc.FileError, "missing.onnx"),
        (b"", {}, mlc.InvalidModel, "empty"),
        (DIGITS.read_bytes()[:1000], {}, mlc.InvalidModel, "ONNX"),
        (DATA / "t5", {}, mlc.Error, "several parts"),
        (7, {}, TypeError, "must be a path"),
        ("a\0b", {}, mlc.InvalidArgument, "NUL"),
        (ADD, {"thread": 1}, TypeError, "no option 'thread'"),
        (ADD, {"threads": 2**32 + 1}, mlc.InvalidArgument, "out of range"),
        (ADD, {"cache": "no"}, TypeError, "True or False"),
        (ADD, {"precision": "fp16"}, mlc.InvalidArgument, "expected one of f32"),
        (ADD, {"target_cpu": "abacus"}, mlc.Error, "abacus"),
        (ADD, {"shapes": {"c": [1]}}, mlc.Error, "'c'"),
        (ADD, {"state": ["sum=a"]}, TypeError, "must be a dict"),
        (ADD, {"function": "step"}, mlc.InvalidArgument, "no function 'step'"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_a_bad_model_or_option_is_explained(source, options, error, message):
    with pytest.raises(error, match=message):
        mlc.InferenceSession(source, **options)


def test_options_reach_the_compiler(tmp_path, monkeypatch):
    session = mlc.InferenceSession(ADD, shapes={"a": [2, None], "b": (2, -1)}, slices={"sum": (1, -1, 1)})
    assert session.get_outputs()[0].shape == [2, 1]
    assert_array_equal(session.run(None, {"a": ROWS, "b": ROWS})[0], 2 * ROWS[:, 2:])

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    mlc.InferenceSession(ADD, cache=False)
    assert not list(tmp_path.glob("mlc/*.so"))
    settings = [{}, {"precision": "int8"}, {"strict_math": True}, {"optimize": False}, {"separate_temporaries": True}]
    for options in settings:
        mlc.InferenceSession(ADD, **options)
    assert len(list(tmp_path.glob("mlc/*.so"))) == len(settings)


@pytest.mark.parametrize(
    ("names", "feed", "error", "message"),
    [
        (None, {"a": ROWS}, mlc.InvalidArgument, "lacks input 'b'"),
        (None, {"a": ROWS, "b": ROWS, "c": ROWS}, mlc.InvalidArgument, "no input 'c'; the inputs are 'a', 'b'"),
        (None, [ROWS, ROWS], TypeError, "must be a dict"),
        (["total"], {"a": ROWS, "b": ROWS}, mlc.InvalidArgument, "no output 'total'"),
        ("sum", {"a": ROWS, "b": ROWS}, TypeError, "must be a list"),
        (None, {"a": ROWS, "b": ROWS.astype(float)}, mlc.InvalidArgument, r"'b' is 2x3xf64, expected \?x3xf32"),
        (None, {"a": ROWS, "b": None}, mlc.InvalidArgument, "'b' must be a tensor of numbers"),
        (None, {"a": ROWS, "b": np.array(["x"])}, mlc.InvalidArgument, "'b' must be a tensor of numbers"),
        (None, {"a": ROWS, "b": np.zeros([1] * 17, np.float32)}, ValueError, "rank of 17"),
        (None, {"a": ROWS, "b": np.zeros((4, 3), np.float32)}, mlc.RunError, "N"),
    ],
)
def test_a_bad_call_is_explained_and_harmless(names, feed, error, message):
    session = mlc.InferenceSession(ADD)
    with pytest.raises(error, match=message):
        session.run(names, feed)
    assert_array_equal(session.run([], {"a": ROWS, "b": ROWS})[0], 2 * ROWS)


def test_outputs_come_in_the_order_asked_for():
    session = mlc.InferenceSession(HISTORY)
    feed = {"row": [[1, 2]], "past": [[3, 4]]}
    assert [each.tolist() for each in session.run(["next", "total"], feed)] == [[[3, 4], [1, 2]], [[4, 6]]]
    assert [each.tolist() for each in session.run(["total"], feed)] == [[[4, 6]]]


def test_functions_share_state():
    session = mlc.InferenceSession(COUNTER, function="add")
    assert session.get_functions() == ["add", "peek"]
    assert (session.get_inputs(), session.get_inputs("peek")) == ([mlc.NodeArg("step", "tensor(int64)", [])], [])
    session.run(None, {"step": 5})
    assert session.run(None, {}, function="peek") == [5]
    with pytest.raises(mlc.InvalidArgument, match="choose one with function=.*'add', 'peek'"):
        mlc.InferenceSession(COUNTER).run(None, {})


def test_state_can_be_read_changed_saved_and_copied(tmp_path):
    session = mlc.InferenceSession(HISTORY, state={"next": "past"})

    def add(to, row):
        return to.run(None, {"row": [row]})[0].tolist()

    assert [each.name for each in session.get_state()] == ["past"]
    assert session.read_state("past").shape == (0, 2)
    add(session, [1, 2])
    assert add(session, [3, 4]) == [[4, 6]]
    past = session.read_state("past")
    session.save_state(tmp_path / "state")
    twin = copy.copy(session)
    session.truncate_state("p*", 0, 1)
    assert add(session, [10, 10]) == [[11, 12]]
    assert add(twin, [10, 10]) == [[14, 16]]
    assert past.tolist() == [[1, 2], [3, 4]]
    session.write_state("past", past[::-1].astype(">f4"))
    assert session.read_state("past").tolist() == [[3, 4], [1, 2]]
    session.reset_state()
    assert add(session, [1, 1]) == [[1, 1]]
    session.load_state(tmp_path / "state")
    assert_array_equal(session.read_state("past"), past)
    with pytest.raises(mlc.InvalidState, match="another model"):
        mlc.InferenceSession(COUNTER).load_state(tmp_path / "state")
    with pytest.raises(mlc.InvalidArgument, match="no state 'future'"):
        session.read_state("future")


def test_a_pickle_keeps_state_options_and_the_meaning_of_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("history.onnxtxt").write_bytes(HISTORY)
    pickles = []
    for source in (HISTORY, "history.onnxtxt"):
        session = mlc.InferenceSession(source, state={"next": "past"}, slices={"total": (1, 1, 1)})
        session.run(None, {"row": [[1, 2]]})
        pickles.append(pickle.dumps(session))
    monkeypatch.chdir(DATA)
    for each in pickles:
        assert pickle.loads(each).run(None, {"row": [[3, 4]]})[0].tolist() == [[6]]


SUM_OVER = onnx("(float[N,3] x, int64[1] axes) => (float[M] y) { y = ReduceSum<keepdims = 0>(x, axes) }")


def test_an_axis_that_is_an_input_is_compiled_for_each_value():
    session = mlc.InferenceSession(SUM_OVER)
    assert session.get_inputs() == [
        mlc.NodeArg("x", "tensor(float)", ["N", 3]),
        mlc.NodeArg("axes", "tensor(int64)", [1]),
    ]
    assert session.get_outputs() == [mlc.NodeArg("y", "tensor(float)", ["M"])]
    for each in (session, copy.copy(session), pickle.loads(pickle.dumps(session))):
        for axis in (0, 1, 0):
            assert_array_equal(each.run(None, {"x": ROWS, "axes": [axis]})[0], ROWS.sum(axis))
    with pytest.raises(mlc.InvalidModel, match="axis"):
        session.run(None, {"x": ROWS, "axes": [7]})
    with pytest.raises(mlc.RunError, match="compiled for"):
        mlc.InferenceSession(SUM_OVER, values={"axes": [0]}).run(None, {"x": ROWS, "axes": [1]})


def test_one_session_never_answers_from_two_files(tmp_path):
    path = tmp_path / "sum.onnxtxt"
    path.write_bytes(SUM_OVER)
    session = mlc.InferenceSession(path)
    session.run(None, {"x": ROWS, "axes": [0]})
    path.write_bytes(SUM_OVER.replace(b"ReduceSum", b"ReduceMean"))
    assert_array_equal(session.run(None, {"x": ROWS, "axes": [0]})[0], ROWS.sum(0))
    with pytest.raises(mlc.FileError, match="has changed"):
        session.run(None, {"x": ROWS, "axes": [1]})


def test_a_rank_that_follows_a_shape_is_compiled_for_each_shape():
    session = mlc.InferenceSession(onnx("(float[A,B] x) => (float[] y) { y = Squeeze(x) }"))
    for shape in [(1, 3), (2, 3), (1, 1), *((size, 1) for size in range(2, 10)), (1, 3)]:
        x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
        assert_array_equal(session.run(None, {"x": x})[0], x.squeeze(), strict=True)


def test_state_holds_a_model_to_its_first_axis():
    model = onnx("""(float[2,2] x, int64[1] axes, float[2] past) => (float[2] y, float[2] next) {
        sums = ReduceSum<keepdims = 0>(x, axes)
        next = Add(past, sums)
        y = Identity(next) }""")
    session = mlc.InferenceSession(model, state={"next": "past"})
    feed = {"x": [[1, 2], [3, 4]], "axes": [0]}
    session.run(None, feed)
    assert pickle.loads(pickle.dumps(session)).run(None, feed)[0].tolist() == [8, 12]
    with pytest.raises(mlc.RunError, match="compiled for"):
        session.run(None, {**feed, "axes": [1]})


@pytest.mark.parametrize(
    ("kind", "attribute", "classes"),
    [("string", 'classlabels_strings = ["cat", "dog"]', ["cat", "dog"]), ("int64", "{} = [-3, 7]", [-3, 7])],
)
def test_a_classifier_gives_labels_and_maps_as_onnx_runtime_does(tmp_path, kind, attribute, classes):
    model = tmp_path / "pets.onnxtxt"
    model.write_bytes(
        onnx(f"""(float[N,2] x) => ({kind}[N] label, seq(map({kind}, float[])) scores, int64[N] column) {{
        label, table = ai.onnx.ml.LinearClassifier<
            coefficients = [1.0, 0.0, 0.0, 1.0], intercepts = [0.0, 0.0], {attribute.format("classlabels_ints")}>(x)
        scores = ai.onnx.ml.ZipMap<{attribute.format("classlabels_int64s")}>(table)
        column = ArgMax<axis = 1, keepdims = 0>(x) }}""")
    )
    session, feed = mlc.InferenceSession(model), {"x": [[1, 2], [4, 3]]}
    types = [f"tensor({kind})", f"seq(map({kind},tensor(float)))", "tensor(int64)"]
    assert [each.type for each in session.get_outputs()] == types
    label, scores, column = session.run(None, feed)
    assert (label.tolist(), column.tolist()) == (classes[::-1], [1, 0])
    assert scores == [dict(zip(classes, row)) for row in feed["x"]]

    mlc.compile_to_file(model, tmp_path / "pets.so")
    compiled = mlc.InferenceSession(tmp_path / "pets.so")
    assert compiled.get_score_names() == [str(each) for each in classes]
    assert compiled.get_labels() == (classes if kind == "string" else [])
    assert compiled.run(["scores"], feed)[0].tolist() == feed["x"]
