"""Threads, forks and Ctrl-C."""

import multiprocessing
import signal
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager

import mlc
import numpy as np
import pytest
from samples import ADD, COUNTER, DATA, FOR_EVER, PATIENCE, SPIN, answers_of, holds_in_child, run_python

ZEROS = np.zeros(8, np.float32)

pytestmark = pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")


def adds_up(session, number):
    rows = np.full((1 + number % 5000, 3), number, np.float32)
    return np.array_equal(session.run(None, {"a": rows, "b": rows})[0], 2 * rows)


def counts(session):
    return int(session.run(None, {"step": 1})[0])


@contextmanager
def repeated_on_a_thread(work):
    done = threading.Event()

    def repeat():
        while not done.is_set():
            work()

    with ThreadPoolExecutor(1) as pool:
        outcome = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
    outcome.result()


def test_threads_share_a_session():
    session, counter = mlc.InferenceSession(ADD), mlc.InferenceSession(COUNTER, function="add")
    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(lambda number: adds_up(session, 7 * number), range(2000)))
        assert sorted(pool.map(lambda _: counts(counter), range(2000))) == list(range(1, 2001))


def test_an_endless_call_holds_neither_the_gil_nor_the_session_and_can_be_terminated():
    session, options = mlc.InferenceSession(SPIN), mlc.RunOptions()
    with ThreadPoolExecutor(1) as pool:
        endless = pool.submit(session.run, None, {"turns": FOR_EVER, "x": ZEROS}, options)
        try:
            for _ in range(200):
                assert session.run(None, {"turns": 10**4, "x": ZEROS})[0] == pytest.approx(0.739085)
            assert holds_in_child(lambda: session.run(None, {"turns": 1, "x": ZEROS})[0].all())
            assert endless.running()
        finally:
            options.terminate = True
        assert isinstance(endless.exception(PATIENCE), mlc.Cancelled)
    with pytest.raises(mlc.Cancelled):
        session.run(None, {"turns": 1, "x": ZEROS}, options)
    assert session.run(None, {"turns": 1, "x": ZEROS})[0] == pytest.approx(1)


def test_a_child_can_use_what_another_thread_was_using_at_the_fork():
    session, counter = mlc.InferenceSession(ADD), mlc.InferenceSession(COUNTER, function="add")
    encoder, bert = mlc.Encoder(DATA / "bert"), answers_of("bert")

    def works():
        return (
            adds_up(session, 4999)
            and counts(counter) + 1 == counts(counter)
            and np.allclose(encoder.embed(bert["texts"] * 20), bert["mean"] * 20, atol=1e-4)
        )

    with repeated_on_a_thread(works):
        assert all(holds_in_child(works) for _ in range(20))
        assert holds_in_child(lambda: adds_up(mlc.InferenceSession(ADD, cache=False), 1) and holds_in_child(works))


def test_a_session_travels_to_a_spawned_process():
    counter = mlc.InferenceSession(COUNTER, function="add")
    counts(counter)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(counter.run, None, {"step": 10}).result(PATIENCE) == [11]
        assert isinstance(pool.submit(counter.run, None, {}).exception(PATIENCE), mlc.InvalidArgument)


PRESS_CTRL_C = """
import os, signal, sys, threading, time, numpy as np, mlc, samples

def interrupt(work):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    try:
        work()
    except KeyboardInterrupt:
        print("interrupted")
"""


def test_ctrl_c_stops_a_call_each_time():
    done = run_python(f"""{PRESS_CTRL_C}
session, x = mlc.InferenceSession(samples.SPIN), np.zeros(8, np.float32)
for _ in range(2):
    interrupt(lambda: session.run(None, dict(turns=samples.FOR_EVER, x=x)))
    print(session.run(None, dict(turns=1, x=x))[0][0])
    signal.signal(signal.SIGINT, signal.default_int_handler)
""")
    assert (done.stdout.split(), done.returncode) == (["interrupted", "1.0"] * 2, 0), done.stderr


def test_a_programs_own_handler_lets_calls_finish():
    done = run_python(f"""{PRESS_CTRL_C}
session, x, seen = mlc.InferenceSession(samples.SPIN), np.zeros(8, np.float32), []
signal.signal(signal.SIGINT, lambda *_: seen.append("handled"))
def work():
    while not seen:
        session.run(None, dict(turns=10**6, x=x))
interrupt(work)
print(*seen)
""")
    assert (done.stdout, done.returncode) == ("handled\n", 0), done.stderr


def test_ctrl_c_stops_a_task(tmp_path):
    (tmp_path / "tokenizer.json").write_bytes((DATA / "bert/tokenizer.json").read_bytes())
    # It is endless, unless it gets only the two special tokens of an empty text.
    (tmp_path / "model.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 18]>
        main (int64[N,L] input_ids) => (float[N,L,1] last_hidden_state)
            <bool yes = {1}, int64 two = {2}, int64 many = {1000000000000}, int64[1] last = {2}> {
          count = Size(input_ids)
          extra = Sub(count, two)
          turns = Mul(extra, many)
          numbers = Cast<to = 1>(input_ids)
          x = Unsqueeze(numbers, last)
          last_hidden_state = Loop(turns, yes, x) <
              body = step (int64 i, bool on, float[N,L,1] before) => (bool again, float[N,L,1] after) {
            again = Identity(on)
            after = Cos(before) }> }""")
    script = f"""{PRESS_CTRL_C}
encoder = mlc.Encoder(sys.argv[1] + "/model.onnxtxt")
interrupt(lambda: encoder.embed(["slow"]))
print(encoder.embed([""]))
"""
    done = run_python(script, tmp_path)
    assert (done.stdout.split(), done.returncode) == (["interrupted", "[[1.]]"], 0), done.stderr


def test_ctrl_c_ends_a_script_that_is_loading(tmp_path):
    # Reading a pipe that nobody writes to never ends.
    script = f"""{PRESS_CTRL_C}
os.mkfifo(sys.argv[1])
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
mlc.InferenceSession(sys.argv[1])
"""
    done = run_python(script, tmp_path / "model.onnx")
    assert done.returncode == -signal.SIGINT, done.stderr


def test_a_script_may_exit_while_an_abandoned_compilation_runs():
    done = run_python(f"""{PRESS_CTRL_C}
def load():
    while True:
        mlc.Generator(samples.DATA / "t5", cache=False)
interrupt(load)
""")
    assert (done.stdout, done.stderr, done.returncode) == ("interrupted\n", "", 0)
