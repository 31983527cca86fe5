"""The whole jobs, against the answers that tests/tasks/make_models.py took from transformers."""

import json
import pickle
import shutil
import wave
from concurrent.futures import ThreadPoolExecutor

import mlc
import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import DATA, answers_of, onnx

BERT = answers_of("bert")
GREEDY = answers_of("gpt2", "greedy.json")
LONG_TEXT = "." * 47


def through_pickle(task):
    return pickle.loads(pickle.dumps(task))


def test_embed():
    encoder = through_pickle(mlc.Encoder(DATA / "bert", threads=1))
    vectors = encoder.embed(iter(BERT["texts"]))
    assert encoder.embed([]).ndim == 2
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(lambda text: encoder.embed([text])[0], BERT["texts"])), BERT["mean"], atol=1e-4)
    assert vectors.dtype == np.float32
    assert_allclose(vectors, BERT["mean"], atol=1e-4)


def test_a_text_that_is_too_long_is_named_or_cut():
    encoder = mlc.Encoder(DATA / "bert")
    with pytest.raises(mlc.TooLong, match="text 1: .*49 tokens") as refusal:
        encoder.embed(["a", LONG_TEXT])
    assert through_pickle(refusal.value).index == 1
    wanted = encoder.embed([LONG_TEXT[1:]])
    assert_allclose(encoder.embed([LONG_TEXT], truncate=True), wanted)
    assert_allclose(through_pickle(mlc.Encoder(DATA / "bert", truncate=True)).embed([LONG_TEXT]), wanted)


def test_what_is_not_a_list_of_texts_is_refused():
    encoder = mlc.Encoder(DATA / "bert")
    with pytest.raises(TypeError, match="texts must be a list, not str"):
        encoder.embed("one text")
    with pytest.raises(TypeError, match="text 1 must be a str, not NoneType"):
        encoder.embed(["a", None])
    with pytest.raises(mlc.Error, match="no logits"):
        encoder.classify(["a"])


def test_rerank_and_classify():
    encoder = mlc.Encoder(DATA / "classifier")
    scores = encoder.rerank("slow?", BERT["texts"])
    assert scores.shape == (len(BERT["texts"]),)
    assert_allclose(scores, BERT["scores"], atol=1e-4)
    wanted = []
    for yes in BERT["yes"]:
        ranked = sorted([(yes, "yes"), (1 - yes, "no")], reverse=True)
        wanted.append([{"label": label, "score": pytest.approx(score, abs=1e-4)} for score, label in ranked])
    assert encoder.classify(BERT["texts"]) == wanted
    assert encoder.classify(BERT["texts"], top=1) == [classes[:1] for classes in wanted]
    assert encoder.classify([]) == []
    with pytest.raises(mlc.InvalidArgument, match="at least 1"):
        encoder.classify(["a"], top=0)


def test_pictures(tmp_path):
    case, picture = answers_of("pictures")[6], DATA / "pictures/noise.png"
    model = tmp_path / "model.onnxtxt"
    model.write_bytes(onnx("(float[N,3,H,W] pixel_values) => (float[N,M] logits) { logits = Flatten(pixel_values) }"))
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(case["config"]))
    (tmp_path / "config.json").write_text(json.dumps({"problem_type": "regression"}))
    classifier = through_pickle(mlc.PictureClassifier(model))
    best = {"label": f"LABEL_{np.argmax(case['values'])}", "score": pytest.approx(max(case["values"]), abs=1e-4)}
    assert classifier.classify([picture, str(picture), picture.read_bytes()], top=1) == [[best]] * 3
    with pytest.raises(mlc.InvalidArgument, match="picture 1: not a JPEG"):
        classifier.classify([picture, b"text"])
    with pytest.raises(FileNotFoundError):
        classifier.classify([tmp_path / "missing.png"])


def test_streams_that_take_turns_each_give_transformers_tokens():
    generator = through_pickle(mlc.Generator(DATA / "gpt2"))
    count = len(GREEDY["tokens"])
    next(generator.stream("dropped midway"))
    streams = [generator.stream(GREEDY["prompt_tokens"], max_tokens=count) for _ in range(2)]
    pieces = list(zip(*streams))
    assert len(pieces) > 1
    assert [(stream.tokens, stream.stop_reason) for stream in streams[:1]] == [(GREEDY["tokens"], "max_tokens")]
    assert "".join(second for _, second in pieces) == generator.generate(GREEDY["prompt_tokens"], max_tokens=count)


def test_sampling():
    answers, generator = answers_of("t5"), mlc.Generator(DATA / "t5")

    def generate(**sampling):
        return generator.generate(answers["prompt"], max_tokens=12, **sampling)

    greedy, penalised = (case["text"] for case in answers["cases"][:2])
    assert (generate(), generate(repetition_penalty=3)) == (greedy, penalised)
    assert generate(repetition_penalty=3, stop=penalised[4:7]) == penalised.split(penalised[4:7])[0]
    assert generate(temperature=9, top_k=1) == generate(temperature=9, top_p=1e-6) == greedy
    assert generate(temperature=9, seed=1) == generate(temperature=9, seed=1) != generate(temperature=9, seed=2)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: generate(), range(20))) == {greedy}
    with pytest.raises(TypeError, match="no setting 'beams'"):
        generate(beams=2)
    for bad in ({"temperature": -1}, {"seed": -1}, {"stop": [""]}):
        with pytest.raises(mlc.InvalidArgument):
            generate(**bad)
    with pytest.raises(mlc.RunError, match="out of range"):
        generator.generate([10**9])


def test_chat(tmp_path):
    model = shutil.copytree(DATA / "gpt2", tmp_path / "gpt2", copy_function=shutil.copyfile)
    template = "{% for m in messages %}{{ m.role[0] + m.content }}{% endfor %}{{ 'a' if add_generation_prompt }}"
    (model / "chat_template.jinja").write_text(template)
    generator = mlc.Generator(model)
    messages = [{"role": "system", "content": "1"}, {"role": "user", "content": "2"}]
    reply, plain = generator.stream_chat(messages, max_tokens=4), generator.stream("s1u2a", max_tokens=4)
    assert "".join(reply) == generator.chat(messages, max_tokens=4)
    assert list(plain) and reply.tokens == plain.tokens
    with pytest.raises(mlc.InvalidArgument, match="exactly a role and a content"):
        generator.chat([{"role": "assistant", "content": "", "tool_calls": []}])
    with pytest.raises(mlc.Error, match="no chat template"):
        mlc.Generator(DATA / "gpt2").chat(messages)


def test_transcribe():
    answers, short = answers_of("whisper"), DATA / "whisper/short.wav"
    transcriber = through_pickle(mlc.Transcriber(DATA / "whisper"))
    with wave.open(str(short)) as file:
        assert file.getframerate() == transcriber.sample_rate
        integers = np.frombuffer(file.readframes(file.getnframes()), np.int16)
    wanted = mlc.Transcript(answers["text"], answers["language"], [mlc.Segment(0, 0.5, answers["text"])])
    for recording in (short, short.read_bytes(), integers / 32768):
        assert transcriber.transcribe(recording) == wanted

    long = transcriber.transcribe(DATA / "whisper/long.wav", language="de")
    assert long.language == "de"
    assert [segment.text for segment in long.segments] == [text for _, _, text in answers["segments"] if text]
    with pytest.raises(mlc.InvalidArgument, match="vector of floats"):
        transcriber.transcribe(integers)
    with pytest.raises(mlc.InvalidArgument, match="its codes are de, en"):
        transcriber.transcribe(short, language="xx")
    with pytest.raises(mlc.Error):
        transcriber.transcribe(b"not a sound")
