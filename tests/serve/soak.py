"""Sends a server mixed requests, and checks that each good one is answered and that memory stays flat.

usage: MLC=bazel-bin/mlc python tests/serve/soak.py [COUNT]
"""

import json
import os
import random
import socket
import struct
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from server import DATA, Answer, Server, all_models, encode_form, encode_post, spin, wait_for

CLIENTS, STAGES, MAX_BODY = 16, 10, 1 << 20
# Over the first half, in which malloc makes its arenas. Caches come and go in huge pages of 2 MB.
ALLOWED_GROWTH = 8 << 20
LONGEST = {"model": "t5", "prompt": "a", "logit_bias": {"9": 100}, "max_tokens": 999}


def list_good_requests() -> list[tuple[str, bytes, dict[str, str]]]:
    bodies: list[tuple[str, Any]] = []
    for size in range(1, 9):
        text = "a." * size
        sampling = {"model": "gpt2", "max_tokens": size, "seed": size, "stream": size % 2 == 0}
        bodies += [
            ("/v1/embeddings", {"model": "bert", "input": [text] * size}),
            ("/v1/rerank", {"query": text, "documents": ["a", text]}),
            ("/v1/completions", sampling | {"prompt": text[:9], "n": 1 + size % 3}),
            ("/v1/completions", sampling | {"prompt": text, "model": "t5"}),
            ("/v1/chat/completions", sampling | {"messages": [{"role": "user", "content": text[:9]}]}),
            ("/v2/models/spin/infer", spin(size)),
        ]
    form = encode_form([("model", b"whisper"), ("file", (DATA / "whisper/short.wav").read_bytes())])
    return [("/v1/audio/transcriptions", *form), *[(path, json.dumps(body).encode(), {}) for path, body in bodies]]


def essence_of(answer: Answer) -> Any:
    """All that must be the same each time."""
    assert answer.status == 200, answer
    if answer.headers["Content-Type"] == "text/event-stream":
        return sorted((event["choices"][0] for event in answer.events()), key=lambda choice: choice["index"])
    return {key: value for key, value in answer.json().items() if key not in ("id", "created", "usage")}


class Soak:
    def __init__(self, server: Server) -> None:
        self.server = server
        self.good = list_good_requests()
        self.wanted = [essence_of(server.ask("POST", *request)) for request in self.good]
        self.stalled: list[socket.socket] = []

    def send_good(self, chance: random.Random) -> None:
        index = chance.randrange(len(self.good))
        assert essence_of(self.server.ask("POST", *self.good[index])) == self.wanted[index], self.good[index]

    def send_malformed(self, chance: random.Random) -> None:
        path, body, headers = chance.choice(self.good)
        at = chance.randrange(len(body))
        broken = body[:at] + chance.randbytes(chance.randrange(4)) + body[at + chance.choice([1, 5, len(body)]) :]
        answer = self.server.ask("POST", path, broken, headers)
        assert answer.status in (200, 400, 404), (broken, answer)

    def send_noise(self, chance: random.Random) -> None:
        with self.server.connect(b"?" + chance.randbytes(chance.randrange(300)) + b"\r\n\r\n") as connection:
            assert Answer.read(connection).status == 400

    def send_oversized(self, chance: random.Random) -> None:
        body = b" " * (MAX_BODY + 1)
        assert self.server.ask("POST", "/v1/embeddings", chance.choice([body, iter([body])])).status in (413, 429)

    def send_slowly(self, chance: random.Random) -> None:
        request = encode_post("/v2/models/spin/infer", spin(1))
        self.stalled.append(self.server.connect(request[: chance.randrange(len(request))]))

    def abandon(self, chance: random.Random) -> None:
        path, body = chance.choice(
            [("/v1/completions", LONGEST | {"stream": True}), ("/v2/models/spin/infer", spin(10**5))]
        )
        request = encode_post(path, body)
        with self.server.connect(request[: chance.choice([len(request), len(request) - 9])]) as connection:
            if chance.random() < 0.5:
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def send(self, number: int) -> str:
        chance = random.Random(number)
        kinds = [
            self.send_good,
            self.send_malformed,
            self.send_noise,
            self.send_oversized,
            self.send_slowly,
            self.abandon,
        ]
        (kind,) = chance.choices(kinds, [70, 17, 4, 2, 2, 5])
        kind(chance)
        return kind.__name__

    def fill_caches(self) -> None:
        """Sessions keep the memory of their largest call, so this gives all of them theirs."""
        self.server.post("/v1/completions", **LONGEST, n=8)
        for count in range(1, 33):
            texts = ["." * min(40, 380 // count - 2)] * count
            self.server.post("/v1/embeddings", model="bert", input=texts)
            self.server.post("/v1/rerank", query="", documents=texts)

    def settle(self) -> int:
        """Waits for the server to drop the stalled clients, and gives the bytes that it then holds."""
        for connection in self.stalled:
            with connection:
                while connection.recv(4096):
                    pass
        self.stalled.clear()
        wait_for(lambda: self.server.metric("mlc_unfinished_requests") == 0)
        process = Path(f"/proc/{self.server.process.pid}")
        wait_for(lambda: all(len(list((process / kind).iterdir())) < 16 for kind in ("fd", "task")))
        return int(self.server.metric("process_resident_memory_bytes"))


def main() -> None:
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    flags = [f"--max-body={MAX_BODY}", "--threads=2", "--stall-timeout=2", "--idle-timeout=2", "--max-context=1000"]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(CLIENTS) as pool:
        os.environ.setdefault("TEST_TMPDIR", folder)
        with Server(*all_models(Path(folder)), *flags) as server:
            soak, sent, held = Soak(server), Counter[str](), []
            soak.fill_caches()
            for stage in range(STAGES):
                sent.update(pool.map(soak.send, range(count * stage // STAGES, count * (stage + 1) // STAGES)))
                held.append(soak.settle())
                print(f"after {sent.total()} requests: {held[-1] / 1e6:.1f} MB", flush=True)
            assert server.metric("mlc_requests_total", 'status="5') == 0
    print(dict(sent))
    assert min(held[-2:]) <= max(held[: STAGES // 2]) + ALLOWED_GROWTH


if __name__ == "__main__":
    main()
