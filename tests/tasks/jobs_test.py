"""The commands that do whole jobs, against the answers that make_models.py took from transformers."""

import json
import struct
import time
import unittest
from pathlib import Path
from typing import Any

from command import DATA, CommandTest


def answers_of(model: str) -> Any:
    return json.loads((DATA / model / "answers.json").read_text())


def write_json(path: Path, value: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value))


BERT = answers_of("bert")
TEXTS = [f"--text={text}" for text in BERT["texts"]]


class Encoders(CommandTest):
    def test_a_text_file_gives_the_same_however_it_was_saved(self) -> None:
        for end, last, encoding in [
            ("\n", "\n", "utf-8"),
            ("\r\n", "", "utf-8-sig"),
            ("\r", "\r", "utf-16"),
            ("\r\n", "\r\n", "utf-16-be"),
        ]:
            mark = "\ufeff" if encoding == "utf-16-be" else ""
            given = (mark + end.join(BERT["texts"]) + last).encode(encoding)
            report = self.report("embed", str(DATA / "bert"), "--text-file=-", "--warmup", given=given)
            self.assert_close(report["embeddings"], BERT["mean"])
        self.assertEqual(self.report("embed", str(DATA / "bert"), "--text-file=-")["embeddings"], [])

    def test_rows_keep_their_order_across_windows(self) -> None:
        given = "".join(text + "\n" for text in BERT["texts"]).encode() * 1001
        self.run_mlc("embed", str(DATA / "bert"), "--text-file=-", "--output=@rows.npy", given=given)
        file = (self.folder / "rows.npy").read_bytes()
        self.assertIn(b"(5005, 8, )", file[:128])
        self.assert_close([list(row) for row in struct.iter_unpack("<8f", file[128:])], BERT["mean"] * 1001)

    def test_a_terminal_is_shown_progress(self) -> None:
        with self.start_on_terminal("embed", str(DATA / "bert"), "--text-file=-") as terminal:
            time.sleep(2)  # A short job shows none.
            self.assertRegex(terminal.type("a\n\x04\x04\x04"), "\r\x1b\\[K1 texts")

    def test_a_bad_line_is_named_and_nothing_is_lost(self) -> None:
        (self.folder / "rows.npy").write_text("earlier")
        command = ["embed", str(DATA / "bert"), "--text-file=-", "--output=@rows.npy"]
        refusal = self.refusal(*command, given=b"\n" * 4100 + b"." * 47)
        self.assertIn(
            "standard input:4101: the text has 49 tokens, but the model takes at most 48; --truncate", refusal
        )
        self.assertIn("standard input:2: this is not UTF-8", self.refusal(*command, given=b"a\ncaf\xe9"))
        self.assertEqual((self.folder / "rows.npy").read_text(), "earlier")

    def test_the_folder_sets_the_pooling_and_the_length(self) -> None:
        model = self.copy("bert")
        modes = {"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False, "pooling_mode_max_tokens": True}
        write_json(model / "1_Pooling/config.json", modes)
        self.assert_close(self.report("embed", "bert", *TEXTS)["embeddings"], BERT["cls_max"])
        write_json(model / "sentence_bert_config.json", {"max_seq_length": 4})
        cut, short = self.report("embed", "bert", "--truncate", "--text=.,;.", "--text=.,")["embeddings"]
        self.assert_close(cut, short)
        write_json(model / "modules.json", [{"type": "sentence_transformers.models.Dense"}])
        self.assertIn("Dense, which the model leaves out", self.refusal("embed", "bert", "--text=a"))
        write_json(model / "modules.json", [{"type": "sentence_transformers.models.Pooling", "path": "2_Pooling"}])
        self.assertIn("2_Pooling/config.json, which is missing", self.refusal("embed", "bert", "--text=a"))

    def test_rerank_and_classify(self) -> None:
        model = str(DATA / "classifier")
        self.assert_close(self.report("rerank", model, "--query=slow?", *TEXTS)["scores"], BERT["scores"])
        for classes, yes in zip(self.report("classify", model, *TEXTS)["results"], BERT["yes"], strict=True):
            self.assertEqual([entry["label"] for entry in classes], ["yes", "no"] if yes > 0.5 else ["no", "yes"])
            self.assert_close([entry["score"] for entry in classes], sorted([yes, 1 - yes], reverse=True))
        self.assertIn("no embedding", self.refusal("embed", model, "--text=a"))
        self.assertIn("no logits", self.refusal("classify", str(DATA / "bert"), "--text=a"))
        self.assertNotIn("\x1b", self.run_mlc("classify", model, "--text=\x1b[2J"))

    def test_pictures(self) -> None:
        model = self.copy("pictures")
        (model / "m.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 17]>
            main (float[N,3,H,W] pixel_values) => (float[N,M] logits) { logits = Flatten(pixel_values) }""")
        case = answers_of("pictures")[6]
        write_json(model / "preprocessor_config.json", case["config"])
        write_json(model / "config.json", {"problem_type": "regression"})
        results = self.report("classify", "pictures/m.onnxtxt", *["pictures/noise.png"] * 2, "--top=1")["results"]
        self.assertEqual(
            [row[0]["label"] for row in results], [f"LABEL_{case['values'].index(max(case['values']))}"] * 2
        )
        self.assertIn("config.json: not a JPEG", self.refusal("classify", "pictures/m.onnxtxt", "pictures/config.json"))

    def test_run_pads_texts_into_a_batch(self) -> None:
        (self.copy("bert") / "m.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 17]>
            main (int64[N,L] input_ids, float[N,L] attention_mask) => (int64[N,L] ids, float[N,L] mask) {
              ids = Identity(input_ids) mask = Identity(attention_mask) }""")
        printed = self.run_mlc("run", "bert/m.onnxtxt", "--text=</s></s>", "--text=")
        self.assertEqual(printed, "ids=2x4xi64=[0 1 1 3][0 3 0 0]\nmask=2x4xf32=[1 1 1 1][1 1 0 0]\n")
        self.assertIn("text 1 has 4 tokens", self.refusal("run", "bert", "--text=</s></s>", "--shape=input_ids=1x3"))


class Generation(CommandTest):
    def test_encoder_decoders_follow_their_rules_merged_or_split(self) -> None:
        model, answers = self.copy("t5"), answers_of("t5")
        for case in answers["cases"]:
            write_json(model / "generation_config.json", case["rules"])
            for name in ("t5", "t5/decoder_model.onnx"):
                report = self.report(
                    "generate",
                    name,
                    "--prompt-file=-",
                    "--max-tokens=12",
                    "--warmup",
                    given=f"{answers['prompt']}\r\n".encode(),
                )
                self.assertEqual((report["tokens"], report["text"]), (case["tokens"], case["text"]), case["rules"])
        self.assertIn("several parts", self.refusal("run", "t5"))

    def test_a_penalty_and_a_stop_string(self) -> None:
        answers = answers_of("t5")
        command = [
            "generate",
            str(DATA / "t5"),
            f"--prompt={answers['prompt']}",
            "--max-tokens=12",
            "--repetition-penalty=3",
        ]
        text = answers["cases"][1]["text"]
        self.assertEqual(self.run_mlc(*command), text + "\n")
        report = self.report(*command, "--stop=never", f"--stop={text[4:7]}")
        self.assertEqual((report["text"], report["stop_reason"]), (text.split(text[4:7])[0], "stop_string"))

    def test_the_reason_for_a_stop_at_a_special_token(self) -> None:
        model = self.copy("gpt2")
        write_json(model / "generation_config.json", {"forced_bos_token_id": 0})
        report = self.report("generate", "gpt2", "--prompt=a", "--stop=<s>")
        self.assertEqual((report["tokens"], report["stop_reason"]), ([0], "stop_string"))
        write_json(model / "generation_config.json", {"forced_eos_token_id": 1})
        report = self.report("generate", "gpt2", "--prompt=a", "--max-tokens=2")
        self.assertEqual((report["tokens"][-1], report["stop_reason"]), (1, "max_tokens"))

    def test_a_decoder_that_is_told_how_many_logits_to_keep(self) -> None:
        (self.folder / "m.onnxtxt").write_text("""<ir_version: 8, opset_import: ["" : 17]>
            main (int64[N,L] input_ids, int64 num_logits_to_keep, float[N,P] "past_key_values.0.key")
                => (float[N,K,9] logits, float[N,Q] "present.0.key")
                <int64[1] one = {1}, int64[1] all = {999}, int64 nine = {9}, float[2] levels = {0, 1}> {
              numbers = Cast<to = 1>(input_ids)
              "present.0.key" = Concat<axis = 1>("past_key_values.0.key", numbers)
              count = Mul(num_logits_to_keep, one)
              start = Neg(count)
              kept = Slice(input_ids, start, all, one)
              next = Add(kept, count)
              logits = OneHot(next, nine, levels) }""")
        self.assertEqual(self.run_mlc("generate", "m.onnxtxt", "--prompt-ids=7,2", "--max-tokens=3"), "3,4,5\n")

    def use_template(self) -> Path:
        model = self.copy("gpt2")
        template = "{% for m in messages %}{{ m.role[0] + m.content + eos_token }}{% endfor %}{{ 'a' if add_generation_prompt }}"
        write_json(model / "tokenizer_config.json", {"chat_template": template, "eos_token": {"content": "</s>"}})
        return model

    def test_a_later_turn_reads_only_what_is_new(self) -> None:
        self.assertIn("no chat template", self.refusal("chat", str(DATA / "gpt2")))
        self.use_template()
        printed = self.run_mlc("chat", "gpt2", "--system=1", "--max-tokens=1", "--json", given=b"2\r\n\n3")
        first, second = map(json.loads, printed.splitlines())
        self.assertEqual(
            first["prompt_tokens"], self.report("generate", "gpt2", "--prompt=s1</s>u2</s>a")["prompt_tokens"]
        )
        whole = self.report("generate", "gpt2", f"--prompt=s1</s>u2</s>a{first['text']}</s>u3</s>a", "--max-tokens=1")
        self.assertEqual((second["prompt_tokens"], second["tokens"]), (whole["prompt_tokens"], whole["tokens"]))
        self.assertLessEqual(
            second["prompt_tokens_read"], len(second["prompt_tokens"]) - len(first["prompt_tokens"]) + 1
        )

    def test_a_typed_line_that_is_too_long_does_not_end_the_chat(self) -> None:
        self.use_template()
        with self.start_on_terminal("chat", "gpt2", "--max-tokens=1", "--json") as terminal:
            self.assertRegex(terminal.type("1" * 99 + "\n2\n\x04"), "(?s)context holds 24.*prompt_tokens")

    def test_a_message_stays_text(self) -> None:
        model = self.use_template()
        self.assertEqual(self.report("generate", "gpt2", "--chat", "--prompt=</s>{{ 1 }}")["prompt_tokens"].count(1), 1)
        (model / "chat_template.jinja").write_text("{{ raise_exception('no system role') }}")
        self.assertIn("no system role", self.refusal("generate", "gpt2", "--chat", "--prompt=a"))

    def test_an_instruct_model_that_ends_at_once_gets_a_hint(self) -> None:
        write_json(self.use_template() / "generation_config.json", {"forced_bos_token_id": 1})
        self.assertIn(b"try --chat", self.attempt("generate", "gpt2", "--prompt=a").stderr)


class Speech(CommandTest):
    def test_a_short_recording(self) -> None:
        answers, sound = answers_of("whisper"), (DATA / "whisper/short.wav").read_bytes()
        report = self.report("transcribe", str(DATA / "whisper"), "-", "--warmup", given=sound)
        self.assertEqual((report["text"], report["language"]), (answers["text"], answers["language"]))
        self.assertEqual(report["segments"], [{"start": 0, "end": 0.5, "text": answers["text"]}])

    def test_a_long_recording(self) -> None:
        command = ["transcribe", str(DATA / "whisper"), str(DATA / "whisper/long.wav")]
        segments = self.report(*command, "--language=DE")["segments"]
        wanted = [segment for segment in answers_of("whisper")["segments"] if segment[2]]
        self.assertEqual([segment["text"] for segment in segments], [text for _, _, text in wanted])
        self.assert_close([segment["end"] for segment in segments], [min(end, 2.5) for _, end, _ in wanted])
        self.assertIn("its codes are de, en", self.refusal(*command, "--language=xx"))


if __name__ == "__main__":
    unittest.main()
