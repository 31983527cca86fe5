"""Models by name, from a small Hub on loopback whose large files lie on a second server."""

import hashlib
import json
import struct
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from command import DATA, CommandTest

COMMIT = "c" * 40
MODEL = (DATA / "bert/model.onnx").read_bytes()
MODEL_SUM = hashlib.sha256(MODEL).hexdigest()


def field(number: int, value: int | bytes) -> bytes:
    """In Protocol Buffers' encoding, for numbers and lengths under 128."""
    return bytes([number << 3, value]) if isinstance(value, int) else bytes([number << 3 | 2, len(value)]) + value


def model_of_one_weight(location: bytes) -> bytes:
    """Its result is the external scalar w."""
    weight = field(2, 1) + field(8, b"w") + field(13, field(1, b"location") + field(2, location)) + field(14, 1)
    result = field(1, b"w") + field(2, field(1, field(1, 1) + field(2, b"")))
    return field(1, 8) + field(7, field(2, b"main") + field(5, weight) + field(12, result)) + field(8, field(2, 17))


class Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files: dict[str, bytes] = {}
        self.store: Server | None = None
        self.requests: list[tuple[str, str, str | None, str | None]] = []
        self.most_bytes = len(MODEL)
        self.takes_ranges = True
        self.status = 200
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    server: Server

    def log_message(self, *arguments: object) -> None:
        pass

    def answer(self, status: int, body: bytes = b"", **headers: str) -> None:
        self.send_response(status)
        for name, value in (headers | {"Content_Length": str(len(body))}).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[: self.server.most_bytes])

    def do_GET(self) -> None:
        server, wanted = self.server, self.headers["Range"]
        server.requests.append((self.command, self.path, self.headers["Authorization"], wanted))
        name = unquote(self.path.removeprefix(f"/owner/name/resolve/{COMMIT}").removeprefix("/"))
        if server.status != 200:
            self.answer(server.status)
        elif self.path == "/api/models/owner/name/revision/main":
            self.answer(
                200, json.dumps({"sha": COMMIT, "siblings": [{"rfilename": file} for file in server.files]}).encode()
            )
        elif name not in server.files:
            self.answer(404)
        elif server.store and name.endswith(".onnx"):
            self.answer(
                302, Location=f"{server.store.url}/blob", X_Linked_Etag=f'"{MODEL_SUM}"', X_Linked_Size=str(len(MODEL))
            )
        elif self.path.startswith("/owner"):
            self.answer(307, Location=f"/{quote(name)}")
        else:
            body = server.files[name]
            start = int(wanted[6:-1]) if wanted and server.takes_ranges else 0
            tag = hashlib.sha1(b"blob %d\0" % len(body) + body).hexdigest()
            self.answer(206 if start else 200, body[start:], ETag=f'W/"{tag}"')

    def do_HEAD(self) -> None:
        self.do_GET()


class Hub(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.hub, self.store = Server(), Server()
        self.addCleanup(self.hub.stop)
        self.addCleanup(self.store.stop)
        self.hub.store, self.store.files = self.store, {"blob": MODEL}
        self.hub.files = {name: (DATA / "bert" / name).read_bytes() for name in ("config.json", "tokenizer.json")}
        self.hub.files |= dict.fromkeys(["onnx/model.onnx", "onnx/a b.onnx", "weights.bin", "../out.onnx"], MODEL)
        self.environment |= {"HF_ENDPOINT": self.hub.url + "/", "HF_HOME": "home", "HF_TOKEN": "secret"}
        self.cache = self.folder / "home/hub/models--owner--name"
        self.command = ["embed", "hf:owner/name", "--text=a"]
        self.expected = self.run_mlc("embed", str(DATA / "bert"), "--text=a")

    def test_files_go_into_the_usual_layout_and_the_token_to_no_other_host(self) -> None:
        self.assertEqual(self.run_mlc(*self.command), self.expected)
        self.assertEqual((self.cache / "refs/main").read_text(), COMMIT)
        snapshot = self.cache / "snapshots" / COMMIT
        self.assertEqual(str((snapshot / "onnx/model.onnx").readlink()), f"../../../blobs/{MODEL_SUM}")
        self.assertEqual(
            sorted(path.name for path in snapshot.rglob("*.*")), ["config.json", "model.onnx", "tokenizer.json"]
        )
        self.assertEqual({token for _, _, token, _ in self.hub.requests}, {"Bearer secret"})
        self.assertEqual(self.store.requests, [("GET", "/blob", None, None)])

    def test_the_cache_serves_when_the_server_does_not(self) -> None:
        self.environment["HF_HUB_OFFLINE"] = "True"
        self.assertIn("HF_HUB_OFFLINE is set", self.refusal(*self.command))
        self.assertEqual(self.hub.requests, [])
        self.environment["HF_HUB_OFFLINE"] = "0"
        self.run_mlc(*self.command)
        self.hub.requests.clear()
        for status, offline in [(200, "0"), (503, "0"), (401, "0"), (200, "1")]:
            self.hub.status, self.environment["HF_HUB_OFFLINE"] = status, offline
            self.assertEqual(self.run_mlc(*self.command), self.expected)
        self.assertEqual([path for _, path, _, _ in self.hub.requests], ["/api/models/owner/name/revision/main"] * 3)

    def test_a_file_by_name_is_not_taken_for_the_usual_one(self) -> None:
        self.assertIn("input_ids", self.run_mlc("inspect", "hf:owner/name:onnx/a b.onnx"))
        self.environment["HF_HUB_OFFLINE"] = "1"
        self.refusal(*self.command)

    def test_the_only_model_brings_its_weights_and_is_found_offline(self) -> None:
        self.hub.store = None
        self.hub.files = {"m/odd.onnx": model_of_one_weight(b"w/0"), "m/w/0": struct.pack("<f", 2.5), "m/w/1": b""}
        for offline in "01":
            self.environment["HF_HUB_OFFLINE"] = offline
            self.assertEqual(self.run_mlc("run", "hf:owner/name"), "w=f32=2.5\n")
        self.assertFalse((self.cache / "snapshots" / COMMIT / "m/w/1").exists())

    def test_a_model_of_several_parts(self) -> None:
        self.hub.store, self.hub.most_bytes = None, 1 << 20
        self.hub.files = {file.name: file.read_bytes() for file in (DATA / "t5").iterdir()}
        expected = self.run_mlc("generate", str(DATA / "t5"), "--prompt=a", "--max-tokens=3")
        self.assertEqual(self.run_mlc("generate", "hf:owner/name", "--prompt=a", "--max-tokens=3"), expected)
        self.assertEqual(
            sorted(path.name for path in self.cache.rglob("*.onnx")),
            ["decoder_model_merged.onnx", "encoder_model.onnx"],
        )

    def test_a_broken_download_goes_on(self) -> None:
        self.store.most_bytes = 5000
        self.assertEqual(self.run_mlc(*self.command), self.expected)
        self.assertEqual([wanted for _, _, _, wanted in self.store.requests[:3]], [None, "bytes=5000-", "bytes=10000-"])

    def leave_part(self, part: bytes) -> None:
        (self.cache / "blobs").mkdir(parents=True)
        (self.cache / f"blobs/{MODEL_SUM}.incomplete").write_bytes(part)

    def test_a_damaged_part_is_fetched_again(self) -> None:
        self.leave_part(b"x" * 100)
        self.assertEqual(self.run_mlc(*self.command), self.expected)
        self.assertEqual([wanted for _, _, _, wanted in self.store.requests], ["bytes=100-", None])

    def test_a_server_may_ignore_the_range(self) -> None:
        self.leave_part(MODEL[:100])
        self.store.takes_ranges = False
        self.assertEqual(self.run_mlc(*self.command), self.expected)
        self.assertEqual(len(self.store.requests), 1)

    def test_a_wrong_checksum_leaves_nothing(self) -> None:
        self.store.files["blob"] = MODEL[:-1] + b"?"
        self.assertIn("onnx/model.onnx does not have its checksum", self.refusal(*self.command))
        self.assertEqual(list(self.cache.glob(f"blobs/{MODEL_SUM}*")), [])

    def test_refusals_say_what_to_do(self) -> None:
        self.assertIn("set HF_TOKEN", self.refusal("inspect", "hf:owner/other"))
        self.assertIn("hf:OWNER/NAME", self.refusal("inspect", "hf:../name"))
        self.assertIn("it has no file", self.refusal("inspect", "hf:owner/name:../out.onnx"))
        self.hub.files = {"config.json": b"{}"}
        self.assertIn("optimum-cli export onnx --model owner/name name", self.refusal(*self.command))


if __name__ == "__main__":
    unittest.main()
