"""What each route answers, against the answers of transformers and of the commands."""

import base64
import json
import math
import shutil
import struct
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from server import DATA, Answer, Server, WithAllModels, answers_of, encode_form

BERT = answers_of("bert")
GREEDY = answers_of("gpt2", "greedy.json")
CHAT = {"model": "gpt2", "messages": [{"role": "user", "content": "2"}], "max_tokens": 6, "temperature": 0}
COMPLETION = {"model": "gpt2", "prompt": GREEDY["prompt_tokens"], "max_tokens": 8, "temperature": 0}
TENSORS = [
    {"name": "real", "datatype": "FP32", "shape": [3, 2], "data": [[0.1, -0.0], ["NaN", "-Infinity"], [1, 1e-45]]},
    {"name": "half", "datatype": "FP16", "shape": [1], "data": [0.5]},
    {"name": "whole", "datatype": "INT64", "shape": [2], "data": [2**63 - 1, -(2**63)]},
    {"name": "flags", "datatype": "BOOL", "shape": [2], "data": [True, False]},
]


class Protocols(WithAllModels):
    def assert_refused(self, path: str, request: Any, words: str, status: int = 400) -> Answer:
        answer = self.server.ask("POST", path, request)
        self.assertEqual(answer.status, status, answer)
        self.assertIn(words, answer.body.decode())
        return answer

    def complete(self, **changes: Any) -> list[str]:
        return [choice["text"] for choice in self.server.post("/v1/completions", **COMPLETION | changes)["choices"]]

    def transcribe(self, file: str, *parts: tuple[str, bytes]) -> Answer:
        form = encode_form([("model", b"whisper"), ("file", (DATA / "whisper" / file).read_bytes()), *parts])
        return self.server.ask("POST", "/v1/audio/transcriptions", *form)

    def test_each_model_is_served_for_what_it_can_do(self) -> None:
        for line in ("bert: embeddings", "classifier: reranking", "t5: completions", "gpt2: chat", "spin: tensors"):
            self.assertIn(line, self.server.said)
        names = [model["id"] for model in self.server.ask("GET", "/v1/models").json()["data"]]
        self.assertEqual(names, ["bert", "classifier", "t5", "whisper", "gpt2", "types", "spin"])
        self.assert_refused("/v1/embeddings", {"model": "gpt2", "input": "a"}, "'gpt2' cannot embed")
        self.assert_refused("/v1/chat/completions", CHAT | {"model": "t5"}, "'t5' cannot chat")

    def test_a_request_cannot_name_a_model_to_load(self) -> None:
        answer = self.assert_refused("/v1/embeddings", {"model": str(DATA / "bert"), "input": "a"}, "no model", 404)
        self.assertEqual(answer.json()["error"]["code"], "model_not_found")
        self.assert_refused("/v2/repository/models/bert/load", {}, "there is nothing at", 404)
        picture = [{"type": "image_url", "image_url": {"url": "a.png"}}]
        request = CHAT | {"messages": [{"role": "user", "content": picture}]}
        self.assert_refused("/v1/chat/completions", request, "messages[0].content[0].type is 'image_url'")

    def test_embeddings_as_numbers_and_in_base64(self) -> None:
        plain = self.server.post("/v1/embeddings", model="bert", input=BERT["texts"], dimensions=8)
        self.assert_close([row["embedding"] for row in plain["data"]], BERT["mean"])
        packed = self.server.post("/v1/embeddings", model="bert", input=BERT["texts"], encoding_format="base64")
        for one, other in zip(plain["data"], packed["data"], strict=True):
            self.assertEqual(struct.pack("<8f", *one["embedding"]), base64.b64decode(other["embedding"]))
        self.assertEqual(self.server.post("/v1/embeddings", model="bert", input="..")["usage"]["total_tokens"], 4)

    def test_a_text_that_is_too_long_is_named_or_cut(self) -> None:
        request = {"model": "bert", "input": ["a", "." * 47]}
        error = self.assert_refused("/v1/embeddings", request, "has 49 tokens").json()["error"]
        self.assertEqual((error["param"], error["code"]), ("input[1]", "context_length_exceeded"))
        with Server(f"owner/name={DATA / 'bert'}", "--truncate") as server:
            rows = server.post("/v1/embeddings", model="owner/name", input=["." * 46, "." * 47])["data"]
            self.assertEqual(rows[0]["embedding"], rows[1]["embedding"])
            self.assertEqual(server.ask("GET", "/v2/models/owner/name/ready").json()["name"], "owner/name")

    def test_rerank(self) -> None:
        documents = [{"text": BERT["texts"][0]}, *BERT["texts"][1:]]
        results = self.server.post("/v1/rerank", query="slow?", documents=documents, top_n=3, return_documents=True)
        best = sorted(range(len(documents)), key=lambda index: -BERT["scores"][index])[:3]
        for result, index in zip(results["results"], best, strict=True):
            self.assertEqual((result["index"], result["document"]["text"]), (index, BERT["texts"][index]))
            self.assertAlmostEqual(result["relevance_score"], 1 / (1 + math.exp(-BERT["scores"][index])), delta=1e-4)

    def test_completions_are_those_of_the_command(self) -> None:
        ids = "--prompt-ids=" + ",".join(map(str, GREEDY["prompt_tokens"]))
        wanted = self.generate(self.folder / "gpt2", ids, "--max-tokens=8")
        self.assertEqual((wanted["tokens"], self.complete()), (GREEDY["tokens"][:8], [wanted["text"]]))
        flags = ["--max-tokens=8", "--temperature=1.5", "--top-p=0.9", "--top-k=50", "--repetition-penalty=2"]
        drawn = [self.generate(self.folder / "gpt2", "--prompt=a", *flags, f"--seed={seed}")["text"] for seed in (7, 8)]
        settings = {"temperature": 1.5, "top_p": 0.9, "top_k": 50, "repetition_penalty": 2, "seed": 7}
        self.assertEqual(self.complete(prompt=["a", "a"], n=2, **settings), drawn * 2)
        self.assertEqual(self.complete(temperature=2, top_p=0), [wanted["text"]])
        self.assertGreater(len(set(self.complete(temperature=None, n=8))), 1)

    def test_an_encoder_decoder_completes_and_stops(self) -> None:
        answers = answers_of("t5")
        text, settings = answers["cases"][1]["text"], {"prompt": answers["prompt"], "repetition_penalty": 3}
        self.assertEqual(self.complete(model="t5", max_tokens=12, **settings), [text])
        (choice,) = self.server.post("/v1/completions", model="t5", temperature=0, stop=text[4:7], **settings)[
            "choices"
        ]
        self.assertEqual((choice["text"], choice["finish_reason"]), (text.split(text[4:7])[0], "stop"))

    def test_an_encoder_decoders_prompt_takes_nothing_from_its_answer(self) -> None:
        with Server(str(DATA / "t5"), "--max-context=10") as server:
            usage = server.post("/v1/completions", model="t5", prompt=[9] * 10, logit_bias={9: 100})["usage"]
        self.assertEqual((usage["prompt_tokens"], usage["completion_tokens"]), (10, 10))

    def test_biases_and_penalties(self) -> None:
        (letter,) = self.generate(self.folder / "gpt2", "--prompt=a", "--max-tokens=1")["prompt_tokens"]
        self.assertEqual(self.complete(logit_bias={letter: 100}), ["a" * 8])
        for penalty in ("presence_penalty", "frequency_penalty"):
            self.assertNotEqual(self.complete(max_tokens=19, **{penalty: 2}), self.complete(max_tokens=19))
        self.assert_refused("/v1/completions", COMPLETION | {"logit_bias": {9999: 1}}, "vocabulary")
        self.assert_refused("/v1/completions", COMPLETION | {"prompt": [9999], "stream": True}, "vocabulary")

    def test_the_context_ends_a_text(self) -> None:
        whole = self.server.post("/v1/completions", **COMPLETION | {"max_tokens": 99})
        self.assertEqual((whole["usage"]["total_tokens"], whole["choices"][0]["finish_reason"]), (24, "length"))
        self.assert_refused("/v1/completions", COMPLETION | {"prompt": ["a", ""]}, "no tokens")
        self.assert_refused("/v1/completions", COMPLETION | {"prompt": [5] * 24}, "context_length_exceeded")

    def test_chat_whole_and_streamed(self) -> None:
        wanted = self.generate(self.folder / "gpt2", "--chat", "--system=1", "--prompt=</s>", "--max-tokens=6")
        parts = [{"type": "text", "text": "</s>"}]
        request = CHAT | {"messages": [{"role": "developer", "content": "1"}, {"role": "user", "content": parts}]}
        whole = self.server.post("/v1/chat/completions", **request)
        self.assertEqual(whole["choices"][0]["message"]["content"], wanted["text"])
        self.assertEqual(whole["usage"]["prompt_tokens"], len(wanted["prompt_tokens"]))
        *events, last = self.server.post(
            "/v1/chat/completions", **request, n=2, stream=True, stream_options={"include_usage": True}
        )
        self.assertEqual((last["choices"], last["usage"]["completion_tokens"]), ([], 12))
        for index in range(2):
            own = [event["choices"][0] for event in events if event["choices"][0]["index"] == index]
            self.assertEqual("".join(choice["delta"]["content"] for choice in own), wanted["text"])
            self.assertEqual(own[0]["delta"]["role"], "assistant")
            self.assertEqual([choice["finish_reason"] for choice in own], [None] * (len(own) - 1) + ["length"])

    def test_a_shared_prefix_is_read_once_and_changes_nothing(self) -> None:
        prompts = [[*range(20, 26), *range(first, first + 9)] for first in (40, 60)]
        usages = [self.server.post("/v1/completions", **COMPLETION | {"prompt": ids}) for ids in prompts * 2]
        cached = [whole["usage"]["prompt_tokens_details"]["cached_tokens"] for whole in usages]
        # The second copies from the first, so that the third still finds all of its own.
        self.assertEqual(cached, [0, 6, 14, 14])
        for ids, whole in zip(prompts * 2, usages, strict=True):
            alone = self.generate(self.folder / "gpt2", "--prompt-ids=" + ",".join(map(str, ids)), "--max-tokens=8")
            self.assertEqual(whole["choices"][0]["text"], alone["text"])

    def test_an_answer_does_not_depend_on_its_neighbours(self) -> None:
        def ask(number: int) -> Any:
            if number % 2:
                return self.server.post("/v1/embeddings", model="bert", input=["a." * (number % 20)] * 9)["data"]
            return self.complete(prompt="a" * (1 + number % 7), temperature=1, seed=number, n=3)

        with ThreadPoolExecutor(24) as pool:
            self.assertEqual(list(pool.map(ask, range(200))), [ask(number) for number in range(200)])

    def test_nor_does_it_in_a_model_that_quantises_its_batch_by_the_range(self) -> None:
        folder = Path(shutil.copytree(DATA / "bert", self.folder / "ranged", copy_function=shutil.copyfile))
        (folder / "m.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 17]>
            main (int64[N,L] input_ids) => (float[N,L] sentence_embedding) {
              numbers = Cast<to = 1>(input_ids)
              codes, scale, zero = DynamicQuantizeLinear(numbers)
              sentence_embedding = DequantizeLinear(codes, scale, zero) }""")
        for flags in ([], ["--shape=input_ids=3x3"]):
            with Server(str(folder / "m.onnxtxt"), *flags) as server:
                answers = [server.post("/v1/embeddings", model="m", input=texts) for texts in ([*".,a"], *".,a")]
            rows = [row["embedding"] for answer in answers for row in answer["data"]]
            self.assertEqual(rows[:3], rows[3:])

    def test_a_field_is_honoured_or_refused(self) -> None:
        tool = {"type": "function", "function": {"name": "f"}}
        for path, request, field, value in [
            ("/v1/chat/completions", CHAT, "tools", [tool]),
            ("/v1/chat/completions", CHAT, "logprobs", True),
            ("/v1/chat/completions", CHAT, "response_format", {"type": "json_object"}),
            ("/v1/chat/completions", CHAT, "messages", [{"role": "user", "content": "a", "name": "b"}]),
            ("/v1/chat/completions", CHAT, "temprature", 1),
            ("/v1/chat/completions", CHAT, "max_tokens", 2.0**63),
            ("/v1/completions", COMPLETION, "echo", True),
            ("/v1/completions", COMPLETION, "logprobs", 0),
            ("/v1/completions", COMPLETION, "best_of", 2),
            ("/v1/completions", COMPLETION, "temperature", "1"),
            ("/v1/embeddings", {"model": "bert", "input": "a"}, "dimensions", 4),
            ("/v1/embeddings", {"model": "bert"}, "input", [1, 2]),
        ]:
            error = self.assert_refused(path, request | {field: value}, field).json()["error"]
            self.assertTrue(error["param"].startswith(field), error)
        self.assert_refused("/v1/rerank", {"query": "a", "documents": ["b"], "max_chunks_per_doc": 2}, "max_chunks")
        harmless = {"user": "a", "tools": [], "logprobs": False, "audio": None, "response_format": {"type": "text"}}
        self.assertEqual(len(self.server.post("/v1/chat/completions", **CHAT, **harmless)["choices"]), 1)

    def test_a_clients_text_stays_text(self) -> None:
        name = '"\\\n</b>\U00020000'
        answer = self.assert_refused("/v1/embeddings", {"model": name, "input": "a"}, "no model", 404)
        self.assertIn(name, answer.json()["error"]["message"])
        self.assertIn("\ufffd", self.server.ask("GET", "/v2/models/%FF%0D%0A").json()["error"])
        self.assert_refused("/v1/embeddings", b'{"model": "bert", "input": "\xff"}', "UTF-8")
        self.assert_refused("/v1/embeddings", {"model": "bert", "input": math.nan}, "malformed JSON")
        marked = b'\xef\xbb\xbf{"model": "bert",\r\n"input": "a"}\r\n'
        self.assertEqual(self.server.ask("POST", "/v1/embeddings", marked).status, 200)

    def test_transcriptions(self) -> None:
        answers = answers_of("whisper")
        self.assertEqual(self.transcribe("short.wav", ("temperature", b"0.0")).json(), {"text": answers["text"]})
        self.assertEqual(
            self.transcribe("short.wav", ("response_format", b"text")).body.decode(), answers["text"] + "\n"
        )
        wanted = [(min(end, 2.5), text) for _, end, text in answers["segments"] if text]
        whole = self.transcribe("long.wav", ("language", b"de"), ("response_format", b"verbose_json")).json()
        self.assertEqual([segment["text"].strip() for segment in whole["segments"]], [text for _, text in wanted])
        self.assertEqual((whole["duration"], whole["language"]), (2.5, "de"))
        for kind, start in ((b"srt", "1\n00:00:00,"), (b"vtt", "WEBVTT\n\n1\n00:00:00.")):
            text = self.transcribe("long.wav", ("language", b"de"), ("response_format", kind)).body.decode()
            self.assertEqual((text[: len(start)], text.count(" --> ")), (start, len(wanted)))
        for part in [("prompt", b"a"), ("temperature", b"1"), ("timestamp_granularities[]", b"word"), ("model", b"a")]:
            self.assertIn(part[0].removesuffix("[]"), self.transcribe("short.wav", part).json()["error"]["message"])
        self.assertIn(b"cannot read it as sound", self.transcribe("config.json").body)

    def test_tensors_in_json_keep_their_values_and_see_no_earlier_state(self) -> None:
        for _ in range(2):
            answer = self.server.post("/v2/models/types/infer", id="7", inputs=TENSORS[::-1])
            self.assertEqual((answer["id"], answer["model_name"]), ("7", "types"))
            self.assertEqual(
                json.dumps([output["data"] for output in answer["outputs"]]),
                json.dumps([[0.1, -0.0, "NaN", "-Infinity", 1, 1e-45], *[one["data"] for one in TENSORS[1:]], [1]]),
            )
        described = self.server.ask("GET", "/v2/models/types").json()
        self.assertEqual(described["inputs"][0], {"name": "real", "datatype": "FP32", "shape": [-1, 2]})

    def test_binary_tensors_mix_with_json(self) -> None:
        names = [output["name"] for output in self.server.ask("GET", "/v2/models/types").json()["outputs"]]
        data = struct.pack("<2f", 1.5, 2)
        first = {"name": "real", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": 8}}
        outputs = [{"name": names[1]}, {"name": names[0], "parameters": {"binary_data": True}}]
        head = json.dumps({"inputs": [first, *TENSORS[1:]], "outputs": outputs}).encode()

        def call(tail: bytes) -> Answer:
            length = {"Inference-Header-Content-Length": str(len(head))}
            return self.server.ask("POST", "/v2/models/types/infer", head + tail, length)

        answer = call(data)
        length = int(answer.headers["Inference-Header-Content-Length"])
        self.assertEqual((json.loads(answer.body[:length])["outputs"][0]["data"], answer.body[length:]), ([0.5], data))
        self.assertIn("binary_data_size must be", call(data[1:]).json()["error"])
        self.assertIn("1 bytes of the body unused", call(data + b"\n").json()["error"])

    def test_a_tensor_that_does_not_fit_is_refused(self) -> None:
        for index, change, words in [
            (0, {"datatype": "FP64"}, "only FP32"),
            (0, {"shape": [2, 3]}, "nested as [2, 3]"),
            (0, {"shape": [2, 3], "data": [0] * 6}, "?x2xf32"),
            (0, {"shape": [2**40, 2**40]}, "does not fit"),
            (0, {"name": "other"}, "has only real, half"),
            (0, {"parameters": {"shared_memory_region": "a"}}, "shared_memory_region is not supported"),
            (1, {"data": [1e6]}, "element 0 is no FP16"),
            (2, {"data": [1, 2**63]}, "element 1 is no INT64"),
            (2, {"data": [1.5, 0]}, "element 0 is no INT64"),
        ]:
            inputs = [tensor | change if place == index else tensor for place, tensor in enumerate(TENSORS)]
            self.assert_refused("/v2/models/types/infer", {"inputs": inputs}, words)
        self.assert_refused("/v2/models/types/infer", {"inputs": TENSORS[1:]}, "lacks 'real'")
        self.assert_refused("/v2/models/types/infer", {"inputs": TENSORS, "parameters": {"sequence_id": 1}}, "sequence")

    def test_metrics_count_requests_under_known_names_only(self) -> None:
        labels = ('route="/v1/embeddings"', 'model="bert"', 'status="200"')
        before = self.server.metric("mlc_requests_total", *labels)
        self.server.post("/v1/embeddings", model="bert", input="a")
        self.server.ask("GET", "/v2/models/made-up")
        self.assertEqual(self.server.metric("mlc_requests_total", *labels), before + 1)
        self.assertNotIn(b"made-up", self.server.ask("GET", "/metrics").body)


if __name__ == "__main__":
    unittest.main()
