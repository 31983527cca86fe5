"""Writes tiny models with random weights beside make_data.py's tokenizers, with transformers' answers.

Needs optimum-onnx, pillow and scipy.
"""

import copy
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
import transformers as hf
from optimum.exporters.onnx import onnx_export_from_model
from PIL import Image
from scipy.io import wavfile

DATA = Path(__file__).parent / "data"
TEXTS = ["The compiler's kernels aren't slow.", "", "for (int i = 0; i < 1024; ++i)", "Café", "tensors stay so"]


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value) + "\n")


def shorten_names(graph: onnx.GraphProto, names: dict[str, str]) -> None:
    def short(name: str) -> str:
        return names.setdefault(name, f"v{len(names)}")

    for value in [*graph.input, *graph.output, *graph.initializer]:
        value.name = short(value.name)
    del graph.value_info[:]
    for node in graph.node:
        node.name = ""
        node.input[:], node.output[:] = map(short, node.input), map(short, node.output)
        for attribute in node.attribute:
            if attribute.HasField("g"):
                shorten_names(attribute.g, names)


def export(model: Any, task: str, folder: Path, parts: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        onnx_export_from_model(copy.deepcopy(model), scratch, task=task, do_validation=False, **sizes_of(model))
        for part in parts:
            file = onnx.load(f"{scratch}/{part}.onnx")
            outer = ["", *(value.name for value in [*file.graph.input, *file.graph.output])]
            shorten_names(file.graph, {name: name for name in outer})
            onnx.save(file, folder / f"{part}.onnx")
    write_json(folder / "config.json", json.loads(model.config.to_json_string()))


def sizes_of(model: Any) -> dict[str, int]:
    return (
        {"nb_max_frames": 100, "feature_size": 8, "sequence_length": 4} if model.config.model_type == "whisper" else {}
    )


def create(kind: Any, config: Any, spread: float) -> Any:
    torch.manual_seed(1)
    model = kind(config).eval()
    for weight in model.parameters():
        weight += spread * torch.randn_like(weight)
    return model


def load_tokenizer(name: str) -> Any:
    return hf.PreTrainedTokenizerFast(tokenizer_file=str(DATA / name / "tokenizer.json"), pad_token="<s>")


def write_bert() -> None:
    tokenizer = load_tokenizer("bert")
    config = hf.BertConfig(len(tokenizer), 8, 1, 2, 16, max_position_embeddings=48, id2label={0: "no", 1: "yes"})
    model = create(hf.BertForSequenceClassification, config, 0.5)
    export(model.bert, "feature-extraction", DATA / "bert", ["model"])
    export(model, "text-classification", DATA / "classifier", ["model"])
    shutil.copy(DATA / "bert/tokenizer.json", DATA / "classifier")

    def encode(*texts: str) -> Any:
        return tokenizer(*texts, return_tensors="pt", return_token_type_ids=True)

    states = [model.bert(**encode(text))[0][0] for text in TEXTS]
    pairs = [model(**encode("slow?", text or " ")).logits[0] for text in TEXTS]
    answers = {
        "texts": TEXTS,
        "mean": [torch.nn.functional.normalize(state.mean(0), dim=0).tolist() for state in states],
        "cls_max": [torch.nn.functional.normalize(torch.cat([s[0], s.amax(0)]), dim=0).tolist() for s in states],
        "yes": [model(**encode(text)).logits.softmax(1)[0, 1].item() for text in TEXTS],
        "scores": [(logits[1] - logits[0]).item() for logits in pairs],
    }
    write_json(DATA / "bert/answers.json", answers)


def write_t5() -> None:
    tokenizer = load_tokenizer("t5")
    config = hf.T5Config(len(tokenizer), 8, 4, 16, 1, num_heads=2, decoder_start_token_id=0, tie_word_embeddings=False)
    model = create(hf.T5ForConditionalGeneration, config, 0.3)
    parts = ["encoder_model", "decoder_model", "decoder_with_past_model", "decoder_model_merged"]
    export(model, "text2text-generation-with-past", DATA / "t5", parts)
    ids = tokenizer(TEXTS[0], return_tensors="pt").input_ids
    plain = model.generate(ids, max_new_tokens=12)[0, 1:].tolist()
    cases = []
    for rules in [
        {},
        {"repetition_penalty": 3.0},
        {"no_repeat_ngram_size": 2, "forced_bos_token_id": 9, "forced_eos_token_id": 1},
        {"eos_token_id": plain[1], "min_length": 6},
        {"bad_words_ids": [plain[1:3]], "begin_suppress_tokens": [7], "suppress_tokens": plain[-1:]},
    ]:
        tokens = model.generate(ids, max_new_tokens=12, **rules)[0, 1:].tolist()
        cases.append({"rules": rules, "tokens": tokens, "text": tokenizer.decode(tokens, skip_special_tokens=True)})
    write_json(DATA / "t5/answers.json", {"prompt": TEXTS[0], "cases": cases})


def write_whisper() -> None:
    """Its window is one second, and its special tokens follow those of the tokenizer."""
    tokenizer, folder = load_tokenizer("roberta"), DATA / "whisper"
    end, start, english, german, translate, transcribe, no_times = range(len(tokenizer), len(tokenizer) + 7)
    ids = {"decoder_start_token_id": start, "eos_token_id": end, "bos_token_id": end, "pad_token_id": end}
    sizes = {
        "d_model": 8,
        "encoder_ffn_dim": 8,
        "decoder_ffn_dim": 8,
        "max_source_positions": 50,
        "max_target_positions": 16,
    }
    config = hf.WhisperConfig(no_times + 52, 8, 1, 2, 1, 2, begin_suppress_tokens=None, **ids, **sizes)
    model = create(hf.WhisperForConditionalGeneration, config, 0.5)
    export(model, "automatic-speech-recognition-with-past", folder, ["encoder_model", "decoder_model_merged"])
    shutil.copy(DATA / "roberta/tokenizer.json", folder)
    generation = ids | {
        "lang_to_id": {"<|en|>": english, "<|de|>": german},
        "task_to_id": {"translate": translate, "transcribe": transcribe},
        "no_timestamps_token_id": no_times,
        "is_multilingual": True,
        "max_initial_timestamp_index": 5,
        "suppress_tokens": list(range(start, no_times)),
        "max_length": 16,
    }
    write_json(folder / "generation_config.json", generation)
    model.generation_config = hf.GenerationConfig(**generation)
    extractor = hf.WhisperFeatureExtractor(feature_size=8, chunk_length=1)
    write_json(folder / "preprocessor_config.json", {"feature_size": 8, "chunk_length": 1})

    time = np.arange(40000) / 16000
    sound = (9000 * np.sin(5000 * time + 3000 * np.sin(4 * time)) * np.cos(3 * time)).astype(np.int16)
    wavfile.write(folder / "long.wav", 16000, sound)
    wavfile.write(folder / "short.wav", 16000, sound[:8000])
    short = extractor(sound[:8000] / 32768, sampling_rate=16000, return_tensors="pt").input_features
    long = extractor(sound / 32768, sampling_rate=16000, return_tensors="pt", truncation=False, padding="longest")
    timed = model.generate(
        long.input_features, language="de", task="transcribe", return_timestamps=True, return_segments=True
    )

    def text_of(tokens: Any) -> str:
        return tokenizer.decode([token for token in tokens.tolist() if token < end], skip_special_tokens=True).strip()

    answers = {
        "bands": short[0].T.flatten().double().round(decimals=4).tolist(),
        "language": "en" if model.detect_language(short).item() == english else "de",
        "text": text_of(model.generate(short, task="transcribe")[0]),
        "segments": [
            [part["start"].item(), part["end"].item(), text_of(part["tokens"])] for part in timed["segments"][0]
        ],
    }
    write_json(folder / "answers.json", answers)


def write_pictures() -> None:
    folder = DATA / "pictures"
    folder.mkdir(exist_ok=True)
    picture = Image.fromarray(np.random.default_rng(0).integers(0, 256, (13, 22, 3), np.uint8))
    picture.save(folder / "noise.png")
    square, edge = {"height": 4, "width": 4}, {"shortest_edge": 5}
    processors = [hf.ViTImageProcessor(size={"height": 3, "width": 4}, resample=number) for number in range(6)] + [
        hf.ConvNextImageProcessor(size={"shortest_edge": 4}, crop_pct=0.6, resample=3, image_mean=[0.1, 0.2, 0.3]),
        hf.CLIPImageProcessor(size=edge, crop_size=square),
        hf.BitImageProcessor(size={"shortest_edge": 30}, crop_size=square),
        hf.DeiTImageProcessor(size={"height": 1, "width": 7}, crop_size=square),
        hf.MobileViTImageProcessor(size=edge, crop_size=square),
        hf.LevitImageProcessor(size={"shortest_edge": 7}, crop_size=square),
    ]
    cases = [
        {
            "config": json.loads(processor.to_json_string()),
            "values": processor(picture).pixel_values[0].astype(float).round(4).flatten().tolist(),
        }
        for processor in processors
    ]
    write_json(folder / "answers.json", cases)


with torch.no_grad():
    write_bert()
    write_t5()
    write_whisper()
    write_pictures()
