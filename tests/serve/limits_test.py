"""How the server starts, guards itself and stops."""

import os
import select
import signal
import socket
import subprocess
import tempfile
import unittest
from contextlib import suppress
from pathlib import Path

from server import DATA, MLC, OWN, Answer, Server, encode_post, spin, wait_for

SPIN, SPIN_PATH = str(OWN / "spin.mlir"), "/v2/models/spin/infer"
FOR_EVER = encode_post(SPIN_PATH, spin(2**62))
# T5 has no limit to its context, and the bias keeps it from ending.
ENDLESS = {"model": "t5", "prompt": "a", "logit_bias": {"1": -100, "9": 100}, "max_tokens": 10**9}


def head_of_post(length: int) -> bytes:
    return f"POST {SPIN_PATH} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n".encode()


class Starting(unittest.TestCase):
    def refusal(self, *arguments: str, **environment: str) -> str:
        environment["XDG_CACHE_HOME"] = os.environ["TEST_TMPDIR"]
        command = [MLC, "serve", *arguments]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, check=False)
        self.assertEqual(done.returncode, 2, done.stderr)
        return done.stderr

    def test_what_cannot_be_served_is_named(self) -> None:
        self.assertIn("two models are named 'spin'", self.refusal(SPIN, SPIN))
        self.assertIn("missing.onnx", self.refusal("a=missing.onnx"))
        self.assertIn("is not [NAME=]MODEL", self.refusal("=" + SPIN))
        self.assertIn("MLC_API_KEY must hold one key", self.refusal(SPIN, MLC_API_KEY=""))
        with Server(SPIN) as first:
            self.assertIn("Address already in use", self.refusal(SPIN, f"--port={first.port}"))

    def test_a_key_guards_all_but_health(self) -> None:
        file = Path(self.enterContext(tempfile.TemporaryDirectory()), "key")
        file.write_bytes("secret\r\n".encode("utf-16"))
        for flags, variable in (([], "secret"), ([f"--api-key-file={file}"], "other")):
            with Server(SPIN, *flags, environment={"MLC_API_KEY": variable}) as server:
                for given, status in (("bearer secret", 200), ("Bearer other", 401), ("secret", 401), ("", 401)):
                    self.assertEqual(server.ask("POST", SPIN_PATH, spin(1), {"Authorization": given}).status, status)
                statuses = [server.ask("GET", path).status for path in ("/metrics", "/v1/models", "/v2/health/ready")]
                self.assertEqual(statuses, [401, 401, 200])
                with server.connect(head_of_post(1000)) as connection:
                    self.assertEqual(Answer.read(connection).status, 401)


class Limits(unittest.TestCase):
    def start(self, *arguments: str) -> Server:
        return self.enterContext(Server(*arguments))

    def connect(self, server: Server, first: bytes = b"") -> socket.socket:
        return self.enterContext(server.connect(first))

    def wait_for_unfinished(self, server: Server, count: int) -> None:
        wait_for(lambda: server.metric("mlc_unfinished_requests") == count)

    def test_a_large_body_is_refused_before_it_is_sent(self) -> None:
        server = self.start(SPIN, "--max-body=1000")
        self.assertEqual(Answer.read(self.connect(server, head_of_post(10**12))).status, 413)
        self.assertEqual(server.ask("POST", SPIN_PATH, b" " * 3_000_000).status, 413)
        self.assertEqual(server.ask("POST", SPIN_PATH, iter([b" " * 600] * 2)).status, 413)
        self.assertEqual(server.ask("POST", SPIN_PATH, b"{}", {"Content-Encoding": "gzip"}).status, 415)

    def test_a_form_with_no_parts_is_refused_early(self) -> None:
        head = head_of_post(30 << 20).removesuffix(b"\r\n") + b"Content-Type: multipart/form-data; boundary=a\r\n\r\n"
        server = self.start(SPIN, "--stall-timeout=1000")
        self.assertEqual(Answer.read(self.connect(server, head + b" " * 300_000)).status, 400)

    def test_large_bodies_share_a_budget_that_small_ones_escape(self) -> None:
        size = 4 << 20
        server = self.start(SPIN, f"--max-body={size}", "--stall-timeout=100")
        unfinished = [self.connect(server, head_of_post(size) + b" " * (size - 1)) for _ in range(4)]
        # The last to arrive is refused, which may be one of those four.
        wait_for(lambda: server.ask("POST", SPIN_PATH, b" " * size).status == 429 or bool(readable(unfinished)))
        self.assertTrue(all(Answer.read(connection).status == 429 for connection in readable(unfinished)))
        self.assertEqual(server.post(SPIN_PATH, **spin(1))["outputs"][0]["data"], [48271])
        for connection in unfinished:
            connection.close()
        wait_for(lambda: server.ask("POST", SPIN_PATH, b" " * size).status == 400)

    def test_tokens_and_texts(self) -> None:
        server = self.start(str(DATA / "bert"), str(DATA / "t5"), "--max-context=10")
        for path, request, status in [
            ("/v1/embeddings", {"model": "bert", "input": "." * 9}, 400),
            ("/v1/embeddings", {"model": "bert", "input": " " * 321}, 413),
            ("/v1/embeddings", {"model": "bert", "input": ["a"] * 2049}, 400),
            ("/v1/completions", {"model": "t5", "prompt": " " * 321}, 413),
            ("/v1/completions", {"model": "t5", "prompt": ["a"] * 65, "n": 2}, 400),
        ]:
            self.assertEqual(server.ask("POST", path, request).status, status)
        tokens = {"datatype": "INT64", "shape": [3, 4], "data": [1] * 12}
        inputs = [tokens | {"name": one["name"]} for one in server.ask("GET", "/v2/models/bert").json()["inputs"]]
        self.assertEqual(server.ask("POST", "/v2/models/bert/infer", {"inputs": inputs}).status, 413)

    def test_a_full_queue_says_429_and_a_client_that_leaves_stops_its_call(self) -> None:
        server = self.start(SPIN, "--max-queue=2")
        endless = [self.connect(server, FOR_EVER) for _ in range(2)]
        self.wait_for_unfinished(server, 2)
        answer = server.ask("POST", SPIN_PATH, spin(1))
        self.assertEqual((answer.status, answer.headers["Retry-After"]), (429, "1"))
        for connection in endless:
            connection.close()
        self.wait_for_unfinished(server, 0)
        self.assertEqual(server.post(SPIN_PATH, **spin(2))["outputs"][0]["data"], [48271**2 % 2147483647])
        self.assertEqual(server.metric("mlc_requests_total", 'status="499"'), 2)

    def test_a_client_that_leaves_frees_its_sequence_and_others_go_on_meanwhile(self) -> None:
        server = self.start(str(DATA / "t5"), SPIN, "--max-sequences=2", f"--max-context={10**9}")
        for streams in (False, True):
            first = self.connect(server, encode_post("/v1/completions", ENDLESS | {"stream": streams}))
            self.wait_for_unfinished(server, 1)
            self.assertEqual(server.post(SPIN_PATH, **spin(0))["outputs"][0]["data"], [1])
            short = server.post("/v1/completions", **ENDLESS | {"max_tokens": 3, "n": 2})
            self.assertEqual(short["usage"]["completion_tokens"], 6)
            first.close()
            self.wait_for_unfinished(server, 0)

    def test_connections_past_the_limit_are_told_429(self) -> None:
        server = self.start(SPIN, "--max-connections=2")
        held = [self.connect(server, encode_post(SPIN_PATH, spin(1))) for _ in range(2)]
        self.assertEqual([Answer.read(connection).status for connection in held], [200, 200])
        self.assertEqual(server.ask("POST", SPIN_PATH, spin(1)).status, 429)
        self.assertEqual(server.ask("GET", "/v2/health/ready").status, 200)
        held[0].close()
        wait_for(lambda: server.ask("POST", SPIN_PATH, spin(1)).status == 200)

    def test_idle_and_dripping_clients_are_dropped(self) -> None:
        server = self.start(SPIN, "--idle-timeout=1", "--stall-timeout=1")
        idle = self.connect(server)
        for first in (b"GET /v2 HTTP/1.1\r\nA: ", head_of_post(10**6)):
            dripping = self.connect(server, first)
            while not readable([dripping], 0.2):
                dripping.sendall(b"a")
            self.assertEqual(Answer.read(dripping).status, 408)
        self.assertEqual(idle.recv(1), b"")

    def test_requests_follow_each_other_on_a_connection_until_one_is_bad(self) -> None:
        server = self.start(SPIN)
        good = encode_post(SPIN_PATH, spin(1))
        ranged = b"GET /v2 HTTP/1.1\r\nRange: bytes=0-1\r\n\r\n"
        with self.connect(server, good + ranged + good + b"nonsense\r\n" + good).makefile("rb") as replies:
            text = replies.read()
        self.assertEqual([part[:3] for part in text.split(b"HTTP/1.1 ")[1:]], [b"200", b"200", b"200", b"400"])
        self.assertEqual(server.ask("DELETE", SPIN_PATH).headers["Allow"], "POST")

    def test_sigterm_finishes_what_is_running_and_takes_no_more(self) -> None:
        server = self.start(str(DATA / "t5"))
        idle = self.connect(server)
        request = encode_post("/v1/completions", ENDLESS | {"max_tokens": 50, "stream": True})
        stream = self.connect(server, request[:-1])
        # Connections are accepted in order.
        self.assertEqual(server.ask("GET", "/v2/health/ready").status, 200)
        server.process.terminate()
        self.assertEqual(idle.recv(1), b"")
        self.assertRaises(ConnectionRefusedError, server.connect)
        stream.sendall(request[-1:])
        self.assertEqual(Answer.read(stream).events()[-1]["choices"][0]["finish_reason"], "length")
        self.assertEqual(server.process.wait(60), 0)

    def test_a_second_signal_does_not_wait(self) -> None:
        server = self.start(SPIN)
        idle = self.connect(server)
        self.connect(server, FOR_EVER)
        self.wait_for_unfinished(server, 1)
        server.process.send_signal(signal.SIGINT)
        with suppress(ConnectionResetError):
            idle.recv(1)
        server.process.terminate()
        self.assertEqual(server.process.wait(60), -signal.SIGTERM)


def readable(connections: list[socket.socket], seconds: float = 0) -> list[socket.socket]:
    return select.select(connections, [], [], seconds)[0]


if __name__ == "__main__":
    unittest.main()
