"""Real clients against the server, and two replicas behind a real nginx. .ci/check_server runs it."""

import http.client
import re
import socket
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import numpy as np
import openai
import tritonclient.http as triton
from prometheus_client.parser import text_string_to_metric_families
from server import DATA, HOST, Client, Server, WithAllModels, answers_of, wait_for
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

BERT = answers_of("bert")


def open_ai(client: Client, key: str = "none") -> openai.OpenAI:
    direct = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"http://{client.address}/v1", api_key=key, max_retries=0, http_client=direct)


class Clients(WithAllModels):
    def setUp(self) -> None:
        self.openai = self.enterContext(open_ai(self.server))
        self.triton = self.enterContext(triton.InferenceServerClient(self.server.address))

    def test_openai_lists_and_embeds(self) -> None:
        self.assertIn("whisper", [model.id for model in self.openai.models.list()])
        self.assertEqual(self.openai.models.retrieve("t5").id, "t5")
        rows = self.openai.embeddings.create(model="bert", input=BERT["texts"]).data
        self.assert_close([row.embedding for row in rows], BERT["mean"])

    def test_openai_completes(self) -> None:
        answers = answers_of("t5")
        request = {"model": "t5", "prompt": answers["prompt"], "max_tokens": 12, "temperature": 0}
        whole = self.openai.completions.create(**request)
        self.assertEqual(whole.choices[0].text, answers["cases"][0]["text"])
        type(whole).model_validate(whole.to_dict())
        pieces = [event.choices[0].text for event in self.openai.completions.create(**request, stream=True)]
        self.assertEqual("".join(pieces), whole.choices[0].text)

    def test_openai_chats_and_sends_the_reply_back(self) -> None:
        wanted = self.generate(self.folder / "gpt2", "--chat", "--prompt=2", "--max-tokens=3")["text"]
        request = {"model": "gpt2", "max_completion_tokens": 3, "temperature": 0}
        messages = [{"role": "user", "content": "2"}]
        whole = self.openai.chat.completions.create(messages=messages, **request)
        self.assertEqual(whole.choices[0].message.content, wanted)
        type(whole).model_validate(whole.to_dict())
        with self.openai.chat.completions.stream(messages=messages, **request) as stream:
            self.assertEqual("".join(event.delta for event in stream if event.type == "content.delta"), wanted)
        later = self.openai.chat.completions.create(
            messages=[*messages, whole.choices[0].message, *messages], **request
        )
        self.assertGreaterEqual(later.usage.prompt_tokens_details.cached_tokens, whole.usage.prompt_tokens)

    def test_openai_transcribes(self) -> None:
        answers, create = answers_of("whisper"), self.openai.audio.transcriptions.create
        self.assertEqual(create(model="whisper", file=DATA / "whisper/short.wav").text, answers["text"])
        timed = {"response_format": "verbose_json", "timestamp_granularities": ["segment"], "temperature": 0}
        segments = create(model="whisper", file=DATA / "whisper/long.wav", language="de", **timed).segments
        self.assertEqual([one.text.strip() for one in segments], [text for _, _, text in answers["segments"] if text])

    def test_openai_understands_refusals(self) -> None:
        self.assertRaises(openai.NotFoundError, self.openai.embeddings.create, model="other", input="a")
        with self.assertRaises(openai.BadRequestError) as refusal:
            self.openai.completions.create(model="gpt2", prompt="a", logprobs=1, stream=True)
        self.assertEqual(refusal.exception.param, "logprobs")
        server = self.enterContext(Server(str(DATA / "bert"), environment={"MLC_API_KEY": "key"}))
        with open_ai(server, "key") as right, open_ai(server, "wrong") as wrong:
            self.assertEqual([model.id for model in right.models.list()], ["bert"])
            self.assertRaises(openai.AuthenticationError, wrong.models.list)

    def test_triton_reads_health_and_metadata(self) -> None:
        self.assertTrue(self.triton.is_server_live() and self.triton.is_server_ready())
        self.assertEqual([self.triton.is_model_ready(name) for name in ("types", "other")], [True, False])
        self.assertEqual(self.triton.get_server_metadata()["extensions"], ["binary_tensor_data"])
        self.assertEqual(self.triton.get_model_metadata("bert")["inputs"][0]["name"], "input_ids")

    def test_triton_calls_with_binary_and_json_tensors(self) -> None:
        arrays = [
            np.float32([[0.1, np.inf], [np.nan, 0]]),
            np.float16([0.1, 3]),
            np.int64([2**62 + 1]),
            np.array([True, False]),
        ]
        names = [output["name"] for output in self.triton.get_model_metadata("types")["outputs"]]
        for binary in (True, False):
            inputs = [
                triton.InferInput(name, list(array.shape), np_to_triton_dtype(array.dtype)).set_data_from_numpy(
                    array, binary_data=binary
                )
                for name, array in zip(("real", "half", "whole", "flags"), arrays, strict=True)
            ]
            outputs = None if binary else [triton.InferRequestedOutput(name, binary_data=False) for name in names]
            results = self.triton.infer("types", inputs, outputs=outputs)
            for name, array in zip(names, [*arrays, np.int32(1)], strict=True):
                np.testing.assert_array_equal(results.as_numpy(name), array, strict=True)
        with self.assertRaisesRegex(InferenceServerException, "classification is not supported"):
            self.triton.infer("types", inputs, outputs=[triton.InferRequestedOutput(names[0], class_count=1)])

    def test_prometheus_parses_the_metrics(self) -> None:
        name = 'a"b\\c'
        with Server(f"{name}={DATA / 'bert'}") as server:
            server.post("/v1/embeddings", model=name, input="..")
            text = server.ask("GET", "/metrics").body.decode()
        families = {family.name: family for family in text_string_to_metric_families(text)}
        self.assertEqual([sample[1:3] for sample in families["mlc_prompt_tokens"].samples], [({"model": name}, 4)])
        *buckets, _, count = families["mlc_request_duration_seconds"].samples
        self.assertEqual((buckets[-1].labels["le"], buckets[-1].value, count.value), ("+Inf", 1, 1))

    def start_nginx(self, replicas: list[Server]) -> Client:
        """With the configuration that the manual shows."""
        with socket.create_server((HOST, 0)) as unused:
            front = Client(unused.getsockname()[1])
        (shown,) = re.findall("```nginx\n(.*?)```", Path("docs/deploying.md").read_text(), re.DOTALL)
        for port, client in zip((8000, 8081, 8082), (front, *replicas), strict=True):
            shown = shown.replace(f"{HOST}:{port};", f"{client.address} ;")
        paths = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        file = self.folder / "nginx.conf"
        alone = "daemon off; master_process off; user root; pid pid; events {}"
        file.write_text(f"{alone} http {{ access_log off; {paths} {shown} }}")
        nginx = self.enterContext(subprocess.Popen(["nginx", "-p", self.folder, "-c", file, "-e", "errors"]))
        self.addCleanup(nginx.terminate)

        def is_up() -> bool:
            self.assertIsNone(nginx.poll())
            with suppress(OSError, http.client.HTTPException):
                return front.ask("GET", "/v2/health/ready").status == 200
            return False

        wait_for(is_up)
        return front

    def test_two_replicas_behind_nginx_give_the_same_while_one_stops(self) -> None:
        replicas = [self.enterContext(Server(str(self.folder / "gpt2"), "--threads=1")) for _ in range(2)]
        front = self.enterContext(open_ai(self.start_nginx(replicas)))

        def converse(client: openai.OpenAI, seed: int) -> list[dict[str, str]]:
            messages = []
            for _ in range(2):
                messages.append({"role": "user", "content": str(seed % 10)})
                events = client.chat.completions.create(
                    model="gpt2", messages=messages, max_tokens=2, seed=seed, stream=True
                )
                messages.append(
                    {"role": "assistant", "content": "".join(one.choices[0].delta.content for one in events)}
                )
            return messages

        wanted = [converse(self.openai, seed) for seed in range(120)]
        with ThreadPoolExecutor(4) as pool:
            got = list(pool.map(converse, [front] * 20, range(20)))
            self.assertTrue(all(replica.metric("mlc_generated_tokens_total") > 0 for replica in replicas))
            rest = pool.map(converse, [front] * 100, range(20, 120))
            got.append(next(rest))
            replicas[0].process.terminate()
            self.assertEqual([*got, *rest], wanted)
        self.assertEqual(replicas[0].process.wait(60), 0)


if __name__ == "__main__":
    unittest.main()
