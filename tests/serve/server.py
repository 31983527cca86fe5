"""Starts `mlc serve` on loopback with the tiny models of the tests, and talks to it."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

MLC = Path(os.environ.get("MLC", "mlc")).resolve()
DATA = Path("tests/tasks/data").absolute()
OWN = Path("tests/serve").absolute()
HOST = "127.0.0.1"
TEMPLATE = (
    "{% for m in messages %}{{ m.role[0] + m.content + eos_token }}{% endfor %}{{ 'a' if add_generation_prompt }}"
)


def answers_of(model: str, file: str = "answers.json") -> Any:
    return json.loads((DATA / model / file).read_text())


def make_chat_model(folder: Path) -> Path:
    model = Path(shutil.copytree(DATA / "gpt2", folder / "gpt2", copy_function=shutil.copyfile))
    (model / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE, "eos_token": "</s>"}))
    return model


def all_models(folder: Path) -> list[str]:
    tasks = [DATA / name for name in ("bert", "classifier", "t5", "whisper")]
    return [str(path) for path in (*tasks, make_chat_model(folder), OWN / "types.mlir", OWN / "spin.mlir")]


def spin(turns: int) -> dict[str, Any]:
    """A request for spin.mlir, which counts so many turns."""
    return {"inputs": [{"name": "turns", "datatype": "INT64", "shape": [], "data": [turns]}]}


def encode_form(parts: list[tuple[str, bytes]]) -> tuple[bytes, dict[str, str]]:
    head = b'--cut\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'
    body = b"".join(head % (name.encode(), content) for name, content in parts) + b"--cut--\r\n"
    return body, {"Content-Type": "multipart/form-data; boundary=cut"}


def encode_post(path: str, value: Any) -> bytes:
    body = json.dumps(value).encode()
    return f"POST {path} HTTP/1.1\r\nHost: mlc\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @classmethod
    def read(cls, connection: socket.socket) -> "Answer":
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            return cls(response.status, response.headers, response.read())

    def json(self) -> Any:
        return json.loads(self.body)

    def events(self) -> list[Any]:
        *events, last, rest = self.body.decode().split("\n\n")
        assert (last, rest) == ("data: [DONE]", ""), self.body
        return [json.loads(event.removeprefix("data: ")) for event in events]


class Client:
    def __init__(self, port: int) -> None:
        self.port = port
        self.address = f"{HOST}:{port}"

    def connect(self, first: bytes = b"") -> socket.socket:
        connection = socket.create_connection((HOST, self.port), timeout=120)
        connection.sendall(first)
        return connection

    def ask(self, method: str, path: str, body: Any = None, headers: dict[str, str] | None = None) -> Answer:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=120)
        try:
            connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def post(self, path: str, **fields: Any) -> Any:
        answer = self.ask("POST", path, fields)
        assert answer.status == 200, answer
        return answer.events() if fields.get("stream") else answer.json()

    def metric(self, name: str, *labels: str) -> float:
        """The sum of the samples that have all of these labels."""
        samples = [line.rsplit(" ", 1) for line in self.ask("GET", "/metrics").body.decode().splitlines()]
        return sum(
            float(value) for key, value in samples if key.split("{")[0] == name and all(one in key for one in labels)
        )


class Server(Client):
    def __init__(self, *arguments: str, environment: dict[str, str] | None = None) -> None:
        self.process = subprocess.Popen(
            [str(MLC), "serve", "--port=0", *arguments],
            env={"XDG_CACHE_HOME": os.environ["TEST_TMPDIR"], **(environment or {})},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.said = ""
        for line in self.process.stdout or ():
            self.said += line
            if line.startswith(f"Listening on http://{HOST}:"):
                super().__init__(int(line.rsplit(":", 1)[1]))
                return
        raise AssertionError(f"the server ended with {self.process.wait()}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self.process:
            if self.process.poll() is None:
                self.process.terminate()
                try:
                    assert self.process.wait(60) == 0
                finally:
                    self.process.kill()


class WithAllModels(unittest.TestCase):
    server: Server

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.server = cls.enterClassContext(Server(*all_models(cls.folder)))

    def assert_close(self, got: Any, wanted: Any) -> None:
        for one, other in zip(got, wanted, strict=True):
            if isinstance(other, list):
                self.assert_close(one, other)
            else:
                self.assertAlmostEqual(one, other, delta=1e-4)

    def generate(self, model: Path, *flags: str) -> Any:
        """What the command gives."""
        command = [str(MLC), "generate", str(model), "--json", *flags]
        return json.loads(subprocess.check_output(command, env={"XDG_CACHE_HOME": os.environ["TEST_TMPDIR"]}))
