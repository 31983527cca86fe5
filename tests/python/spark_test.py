"""mlc.spark on a real cluster of two executors, all on the loopback interface."""

from __future__ import annotations

import contextlib
import ipaddress
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import mlc
import mlc.spark
import numpy as np
import psutil
import pyarrow as pa
import pyspark
import pytest
from numpy.testing import assert_allclose
from pyspark.errors import PythonException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F
from samples import ADD, DATA, DIGITS, HISTORY, PATIENCE, answers_of, onnx

BERT = answers_of("bert")
# Each executor has this many, and a task takes them all. No machine's own count passes for it by chance.
TASK_CPUS = 3


@pytest.fixture(scope="module")
def spark(tmp_path_factory: pytest.TempPathFactory) -> Iterator[SparkSession]:
    # A local cluster's workers write under SPARK_HOME, which is otherwise the installed package.
    home = tmp_path_factory.mktemp("spark")
    for folder in ("bin", "jars", "python"):
        (home / folder).symlink_to(Path(pyspark.__file__).parent / folder)
    (home / "RELEASE").touch()
    settings = {
        "spark.master": f"local-cluster[2,{TASK_CPUS},1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.master.rest.enabled": False,
        "spark.task.cpus": TASK_CPUS,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.cores.max": 2 * TASK_CPUS,
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.local.dir": str(home / "local"),
        "spark.sql.warehouse.dir": str(home / "warehouse"),
        "spark.sql.execution.arrow.maxRecordsPerBatch": 50,
    }
    with pytest.MonkeyPatch.context() as patch:
        # The master's and the workers' pages cannot be turned off, and only this keeps them from every interface.
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_HOME", str(home))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.config(map=settings).getOrCreate() as session:
            yield session


def apply(spark: SparkSession, schema: str, rows: list[tuple[Any, ...]], *columns: Any) -> list[Any]:
    """The values of each of `columns`."""
    frame = spark.createDataFrame(spark.sparkContext.parallelize(rows, 1), schema)
    named = [column.alias(f"column{index}") for index, column in enumerate(columns)]
    results = [row.asDict(recursive=True).values() for row in frame.select(*named).collect()]
    return [list(column) for column in zip(*results)]


def saved(folder: Path, model: bytes, name: str = "model.onnxtxt") -> Path:
    (folder / name).write_bytes(model)
    return folder / name


def test_an_executor_is_killed_midway(spark: SparkSession, tmp_path: Path) -> None:
    rows, partitions, texts = 2400, 8, BERT["texts"]
    held, release = tmp_path / "held", tmp_path / "release"

    @F.arrow_udf("array<float>")
    def hold_once(vectors: pa.Array) -> pa.Array:
        """Stops one task once it has given a batch, and says which worker that is."""
        task = pyspark.TaskContext.get()
        mark = tmp_path / f"began{task.taskAttemptId()}"
        if task.partitionId() == partitions // 2 and task.attemptNumber() == 0 and mark.exists():
            mark.write_text(str(os.getpid()))
            mark.rename(held)
            deadline = time.monotonic() + PATIENCE
            while not release.exists() and time.monotonic() < deadline:
                time.sleep(0.05)
        mark.touch()
        return vectors

    @F.udf("struct<executor: int, attempt: int>")
    def origin() -> tuple[int, int]:
        java = next(parent for parent in psutil.Process().parents() if parent.name() == "java")
        return java.pid, pyspark.TaskContext.get().attemptNumber()

    text = F.when(F.col("id") % 7 != 0, F.lit(texts)[(F.col("id") % len(texts)).cast("int")])
    frame = spark.range(rows, numPartitions=partitions)
    frame = frame.select("id", hold_once(mlc.spark.embed(DATA / "bert", text)), origin.asNondeterministic()())
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(frame.collect)
        try:
            while not held.exists():
                assert not job.done(), job.result()
                time.sleep(0.05)
            victim = next(p for p in psutil.Process(int(held.read_text())).parents() if p.name() == "java")
            assert victim in psutil.Process().children(recursive=True)
            assert "org.apache.spark.executor.CoarseGrainedExecutorBackend" in victim.cmdline()
            victim.send_signal(signal.SIGKILL)
        finally:
            release.touch()
        results = job.result(PATIENCE)

    assert [row.id for row in results] == list(range(rows))
    for number, vector, (executor, attempt) in results:
        if number % 7 == 0:
            assert vector is None
        else:
            assert_allclose(vector, BERT["mean"][number % len(texts)], atol=1e-4)
        if number * partitions // rows == partitions // 2:
            assert attempt > 0
            assert executor != victim.pid


def test_the_cluster_listens_only_on_loopback(spark: SparkSession) -> None:
    spark.range(2).select(mlc.spark.embed(DATA / "bert", F.lit("a"))).collect()
    addresses = []
    for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            addresses += [link.laddr.ip for link in process.net_connections() if link.status == psutil.CONN_LISTEN]
    assert len(addresses) >= 8
    assert all(ipaddress.ip_address(address.removeprefix("::ffff:")).is_loopback for address in addresses), addresses


def test_a_worker_loads_once_with_its_tasks_cpus(spark: SparkSession, tmp_path: Path) -> None:
    model = shutil.copytree(DATA / "bert", tmp_path / "bert")

    @F.arrow_udf("string")
    def describe(vectors: pa.Array) -> pa.Array:
        """Which worker this is, and which of its encoders have this model."""
        import gc

        encoders = [each for each in gc.get_objects() if type(each) is mlc.Encoder and each._recipe[0] == bytes(model)]
        facts = [os.getpid(), mlc.spark._load.cache_info().misses, [each._recipe[1]["threads"] for each in encoders]]
        return pa.array([json.dumps(facts)] * len(vectors))

    frame = spark.range(600, numPartitions=6).select(describe(mlc.spark.embed(model, F.lit("a"))))
    facts = [json.loads(text) for text in {row[0] for _ in range(2) for row in frame.collect()}]
    workers = {worker for worker, _, _ in facts}
    assert len(facts) == len(workers) < 12
    assert all(threads == [TASK_CPUS] for _, _, threads in facts)


def test_texts(spark: SparkSession) -> None:
    texts, model = BERT["texts"], DATA / "classifier"
    rows = [("slow?", text) for text in texts] + [("fast?", texts[0]), (None, texts[0]), ("slow?", None)]
    scores, classes = apply(
        spark,
        "query string, text string",
        rows,
        mlc.spark.rerank(model, "query", "text"),
        mlc.spark.classify(model, "text", top=1),
    )
    other = mlc.Encoder(model).rerank("fast?", texts[:1]).tolist()
    assert scores == pytest.approx([*BERT["scores"], *other, None, None], abs=1e-4)
    best = [max((yes, "yes"), (1 - yes, "no")) for yes in BERT["yes"]]
    wanted = [[{"label": label, "score": pytest.approx(score, abs=1e-4)}] for score, label in best]
    assert classes == [*wanted, wanted[0], wanted[0], None]


def test_generation(spark: SparkSession, tmp_path: Path) -> None:
    model = shutil.copytree(DATA / "gpt2", tmp_path / "gpt2", copy_function=shutil.copyfile)
    (model / "chat_template.jinja").write_text("{% for m in messages %}{{ m.role + m.content }}{% endfor %}")
    generator, prompts = mlc.Generator(model), ["One day", "1 2 3"]
    talks = [[{"role": "user", "content": prompt}] for prompt in prompts]
    rows = [*zip(prompts, talks), (None, None), (None, [{"role": "user", "content": None}])]
    texts, replies = apply(
        spark,
        "prompt string, talk array<struct<role: string, content: string>>",
        rows,
        mlc.spark.generate(model, "prompt", max_tokens=5, strict_math=True),
        mlc.spark.chat(model, "talk", max_tokens=3),
    )
    assert texts == [*(generator.generate(prompt, max_tokens=5) for prompt in prompts), None, None]
    assert replies == [*(generator.chat(talk, max_tokens=3) for talk in talks), None, None]


def test_pictures_and_sound(spark: SparkSession, tmp_path: Path) -> None:
    case, picture, sound = answers_of("pictures")[6], DATA / "pictures/noise.png", DATA / "whisper/short.wav"
    model = saved(tmp_path, onnx("(float[N,3,H,W] pixel_values) => (float[N,M] y) { y = Flatten(pixel_values) }"))
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(case["config"]))
    (tmp_path / "config.json").write_text(json.dumps({"problem_type": "regression"}))
    classes, transcripts = apply(
        spark,
        "picture binary, sound binary",
        [(None, sound.read_bytes()), (picture.read_bytes(), None)],
        mlc.spark.classify_pictures(model, "picture", top=1),
        mlc.spark.transcribe(DATA / "whisper", "sound"),
    )
    best = {"label": f"LABEL_{np.argmax(case['values'])}", "score": pytest.approx(max(case["values"]), abs=1e-4)}
    assert classes == [None, [best]]
    answers = answers_of("whisper")
    wanted = mlc.Transcript(answers["text"], answers["language"], [mlc.Segment(0, 0.5, answers["text"])])
    assert transcripts == [asdict(wanted), None]
    with pytest.raises(PythonException, match="expected a binary column"):
        apply(spark, "path string", [(str(picture),)], mlc.spark.classify_pictures(model, "path"))


def test_a_model_that_spark_distributes(spark: SparkSession) -> None:
    spark.sparkContext.addFile(str(DIGITS))
    images, session = np.random.default_rng(0).random((120, 1, 8, 8), np.float32), mlc.InferenceSession(DIGITS)
    rows = [(image.ravel().tolist(), image.tolist()) for image in images]
    columns = [mlc.spark.predict(DIGITS.name, column, batch_size=16) for column in ("flat", "nested")]
    wanted = [session.run(None, {session.get_inputs()[0].name: image[None]})[0][0] for image in images]
    for results in apply(spark, "flat array<double>, nested array<array<array<float>>>", rows, *columns):
        assert_allclose(results, wanted, atol=1e-5)


def test_rows_of_several_shapes_with_nulls(spark: SparkSession, tmp_path: Path) -> None:
    graph = """(uint8[N,L] x, float[N,1] scale) => (uint8[N,L] same, float[N,L] scaled) {
        same = Identity(x)
        wide = Cast<to = 1>(x)
        scaled = Mul(wide, scale) }"""
    model, inputs = saved(tmp_path, onnx(graph)), {"scale": "s", "x": "x"}
    rows = [([1, 2], 2), ([200], 3), (None, 1), ([], 1), ([3, 4], 5), ([1, None], 1), ([1], None)] + [(None, None)] * 99
    both, scaled = apply(
        spark,
        "x array<long>, s int",
        rows,
        mlc.spark.predict(model, inputs),
        mlc.spark.predict(model, inputs, outputs="scaled"),
    )
    assert scaled == [[2, 4], [600], None, [], [15, 20], None, None] + [None] * 99
    assert both == [None if y is None else {"same": x, "scaled": y} for (x, _), y in zip(rows, scaled)]


def test_a_classifier_with_a_fixed_batch(spark: SparkSession, tmp_path: Path) -> None:
    graph = """(float[2,2] x) => (string[2] label, seq(map(string, float)) scores) {
        label, raw = ai.onnx.ml.LinearClassifier<classlabels_strings = ["a", "b", "c"],
            coefficients = [1.0, 0.0, 0.0, 1.0, 0.0, 0.0], intercepts = [0.0, 0.0, 0.5]>(x)
        scores = ai.onnx.ml.ZipMap<classlabels_strings = ["a", "b", "c"]>(raw) }"""
    rows = [([3.0, 1.0],), ([1.0, 2.0],), (None,), ([0.0, 0.0],)]
    (results,) = apply(spark, "x array<float>", rows, mlc.spark.predict(saved(tmp_path, onnx(graph)), "x"))
    assert results == [
        {"label": "a", "scores": {"a": 3, "b": 1, "c": 0.5}},
        {"label": "b", "scores": {"a": 1, "b": 2, "c": 0.5}},
        None,
        {"label": "c", "scores": {"a": 0, "b": 0, "c": 0.5}},
    ]


def test_a_model_that_is_saved_again_is_loaded_again(spark: SparkSession, tmp_path: Path) -> None:
    for operator, wanted in (("Neg", -3), ("Abs", 3)):
        model = saved(tmp_path, onnx(f"(int64[N] x) => (int64[N] y) {{ y = {operator}(x) }}"))
        assert spark.range(8, numPartitions=8).select(mlc.spark.predict(model, F.lit(3))).collect() == [(wanted,)] * 8


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, 2, 3]], r"shape \[3\] does not fit 'x'"),
        ([[[1, 2], [3]]], "different lengths"),
        ([["a", "b", "c", "d"]], "takes numbers"),
        ([[1, 2, 3, 300]], "300"),
        ([[1, 2, 3, 4], [1, 2, 3, 4]], "'y' has 1 rows for 2"),
    ],
)
def test_rows_that_do_not_fit(rows: list[Any], message: str) -> None:
    """Spark would try each of these four times."""
    session = mlc.InferenceSession(onnx("(int8[N,2,2] x) => (int8[1,1,1] y) { y = ReduceMax(x) }"))
    with pytest.raises((ValueError, TypeError), match=message):
        mlc._spark_tensors.run_rows(session, [pa.array(rows)], ["y"], 8)


def test_mistakes_that_the_driver_finds(spark: SparkSession, tmp_path: Path) -> None:
    add, both = saved(tmp_path, ADD), {"a": "a", "b": "b"}
    with pytest.raises(ValueError, match="a column for each of"):
        mlc.spark.predict(add, "a")
    with pytest.raises(ValueError, match="outputs must be among"):
        mlc.spark.predict(add, both, outputs=["product"])
    with pytest.raises(ValueError, match="batch_size"):
        mlc.spark.predict(add, both, batch_size=0)
    with pytest.raises(ValueError, match="has state"):
        mlc.spark.predict(saved(tmp_path, HISTORY, "history.onnxtxt"), "row", state={"next": "past"})
    with pytest.raises(ValueError, match="no first axis"):
        mlc.spark.predict(saved(tmp_path, onnx("(float x) => (float y) { y = Neg(x) }"), "scalar.onnxtxt"), "x")
    with pytest.raises(mlc.FileError, match="missing"):
        mlc.spark.predict("missing.onnx", "x")
    with pytest.raises(TypeError, match="spark.task.cpus"):
        mlc.spark.embed(DATA / "bert", "text", threads=2)
    with pytest.raises(ValueError, match="precision"):
        mlc.spark.embed(DATA / "bert", "text", precision="f8")
    with pytest.raises(TypeError, match="max_token"):
        mlc.spark.generate(DATA / "gpt2", "text", max_token=3)
