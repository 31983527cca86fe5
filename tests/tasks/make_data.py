"""Writes data/: small tokenizers with Hugging Face's ids for TEXTS, and a decoder with its tokens.

Needs numpy, onnx, sentencepiece and tokenizers.
"""

import io
import json
import tempfile
from pathlib import Path

import numpy as np
import onnx
import sentencepiece
from sentencepiece import sentencepiece_model_pb2
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

DATA = Path(__file__).parent / "data"
TEXTS = [
    "",
    "The compiler's kernels aren't slow; they're generated, and THEY'LL stay so.",
    "Café naïve Ångström cafe\u0301 İstanbul ΟΔΟΣ Straße ﬁ ½",
    "编译器は速い 한국어 текст مرحبا हिन्दी",
    "👩\u200d💻 🇫🇷 ❤\ufe0f",
    "for (int i = 0; i < 1024; ++i) {\r\n\tsum += a[i] * 3.14159;\n}\n\n",
    "   runs  of    spaces\u00a0\u2003\u180e and\x00 controls\x07\ufffd   ",
    "<s>one  <mask>  two</s> [SEP]three<s><s> <end>  x",
    "tensor tensors a_tensor TENSOR (tensor)",
    "aaaaaaa " + "b" * 40,
]
SPECIAL = ["<s>", "</s>", "[UNK]", "[SEP]"]


def byte_pairs(size: int, **options: object) -> tuple[models.Model, trainers.Trainer]:
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    return models.BPE(**options), trainers.BpeTrainer(
        vocab_size=size, special_tokens=SPECIAL, initial_alphabet=alphabet, show_progress=False
    )


def train(name: str, model: models.Model, trainer: trainers.Trainer, **stages: object) -> Tokenizer:
    tokenizer = Tokenizer(model)
    for stage, value in stages.items():
        setattr(tokenizer, stage, value)
    tokenizer.train_from_iterator(TEXTS[:3] + TEXTS[5:], trainer)
    tokenizer.add_special_tokens([AddedToken("<mask>", lstrip=True), AddedToken("<end>", rstrip=True)])
    tokenizer.add_tokens([AddedToken("tensor", single_word=True)])
    return save(name, tokenizer)


def describe(tokenizer: Tokenizer, text: str, other: str) -> dict[str, object]:
    tokenizer.no_truncation()
    ids = tokenizer.encode(text).ids
    case: dict[str, object] = {"text": text, "ids": ids}
    if tokenizer.decoder:
        case["decoded"] = tokenizer.decode(ids)
    tokenizer.enable_truncation(21)
    pair = tokenizer.encode(text, other)
    return case | {"other": other, "pair": pair.ids, "types": pair.type_ids}


def save(name: str, tokenizer: Tokenizer) -> Tokenizer:
    (DATA / name).mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(DATA / name / "tokenizer.json"), pretty=False)
    cases = [json.dumps(describe(tokenizer, text, TEXTS[index - 1])) for index, text in enumerate(TEXTS)]
    (DATA / name / "expected.json").write_text("[\n" + ",\n".join(cases) + "\n]\n")
    tokenizer.no_truncation()
    return tokenizer


def compile_character_map() -> bytes:
    """Ligatures, a control, a no-break space and a letter with its accent."""
    model = io.BytesIO()
    with tempfile.NamedTemporaryFile("w") as rules:
        rules.write("FB01\t66 69\nBD\t31 2F 32\n7\t\nA0\t20\nA\t20\n65 301\tE9\n")
        rules.flush()
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(["a b"]),
            model_writer=model,
            model_type="char",
            normalization_rule_tsv=rules.name,
            minloglevel=2,
        )
    return sentencepiece_model_pb2.ModelProto.FromString(model.getvalue()).normalizer_spec.precompiled_charsmap


def write_llama(name: str, **stages: object) -> None:
    """Bytes stand in for the characters that training did not meet."""
    trainer = trainers.BpeTrainer(vocab_size=160, special_tokens=SPECIAL, show_progress=False)
    undo = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    model = models.BPE(unk_token="[UNK]", fuse_unk=True, byte_fallback=True)
    file = json.loads(train(name, model, trainer, decoder=decoders.Sequence(undo), **stages).to_str())
    vocabulary = file["model"]["vocab"]
    for token in [token["content"] for token in file["added_tokens"]] + [f"<0x{byte:02X}>" for byte in range(256)]:
        vocabulary.setdefault(token, len(vocabulary))
    save(name, Tokenizer.from_str(json.dumps(file)))


def write_decoder(tokenizer: Tokenizer) -> None:
    """One head of attention with random weights, in Optimum's signature."""
    size, width, context = tokenizer.get_vocab_size(), 8, 24
    random = np.random.default_rng(0)
    shapes = {"words": (size, width), "places": (context, width), "wk": (width, width), "head": (width, size)}
    weights = {name: random.normal(size=shape).astype(np.float32) for name, shape in shapes.items()}
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["" : 17]>
        decoder (int64[batch, new] input_ids, int64[batch, all] attention_mask, int64[batch, new] position_ids,
                 float[batch, 1, past, 8] "past_key_values.0.key", float[batch, 1, past, 8] "past_key_values.0.value")
            => (float[batch, new, {size}] logits,
                float[batch, 1, all, 8] "present.0.key", float[batch, 1, all, 8] "present.0.value")
            <int64[1] one = {{1}}, int64[2] middle = {{1, 2}}, int64[2] outer = {{1, 3}}, int64 axis = {{1}},
             float hidden = {{-1e9}}> {{
            word = Gather(words, input_ids)
            place = Gather(places, position_ids)
            sum = Add(word, place)
            x = Unsqueeze(sum, one)
            key = MatMul(x, wk)
            "present.0.key" = Concat<axis = 2>("past_key_values.0.key", key)
            "present.0.value" = Concat<axis = 2>("past_key_values.0.value", x)
            keys = Transpose<perm = [0, 1, 3, 2]>("present.0.key")
            scores = MatMul(x, keys)
            counted = CumSum<exclusive = 1>(attention_mask, axis)
            columns = Unsqueeze(counted, middle)
            rows = Unsqueeze(position_ids, outer)
            visible = LessOrEqual(columns, rows)
            masked = Where(visible, scores, hidden)
            shares = Softmax(masked)
            mixed = MatMul(shares, "present.0.value")
            both = Add(mixed, x)
            y = Squeeze(both, one)
            logits = MatMul(y, head)
        }}""")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in weights.items())
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, DATA / "gpt2/model.onnx")
    (DATA / "gpt2/config.json").write_text(json.dumps({"n_positions": context, "eos_token_id": 1}) + "\n")

    ids = tokenizer.encode("The compiler").ids
    prompt = list(ids)
    while len(ids) <= context:
        x = weights["words"][ids] + weights["places"][: len(ids)]
        scores = x @ weights["wk"] @ x[-1]
        shares = np.exp(scores - scores.max())
        ids.append(int(((shares / shares.sum() @ x + x[-1]) @ weights["head"]).argmax()))
    (DATA / "gpt2/greedy.json").write_text(json.dumps({"prompt_tokens": prompt, "tokens": ids[len(prompt) :]}) + "\n")


write_decoder(train("gpt2", *byte_pairs(340), pre_tokenizer=pre_tokenizers.ByteLevel(add_prefix_space=False)))
train(
    "roberta",
    *byte_pairs(340),
    pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel()]),
    post_processor=processors.RobertaProcessing(("</s>", 1), ("<s>", 0)),
    decoder=decoders.ByteLevel(),
)
train(
    "split",
    *byte_pairs(340, ignore_merges=True),
    normalizer=normalizers.Sequence([normalizers.NFKC(), normalizers.Replace(Regex(" {3,}"), " ")]),
    pre_tokenizer=pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(" ", "merged_with_next"),
            pre_tokenizers.Split(Regex(r"(?i:'ll)|\p{N}{1,3}"), "merged_with_previous"),
            pre_tokenizers.Punctuation("contiguous"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    ),
)
train(
    "bert",
    models.WordPiece(unk_token="[UNK]", max_input_chars_per_word=30),
    trainers.WordPieceTrainer(vocab_size=160, special_tokens=SPECIAL, show_progress=False),
    normalizer=normalizers.BertNormalizer(),
    pre_tokenizer=pre_tokenizers.BertPreTokenizer(),
    post_processor=processors.TemplateProcessing(
        "<s> $A [SEP]", "<s> $A [SEP] $B:1 [SEP]:1", [("<s>", 0), ("[SEP]", 3)]
    ),
    decoder=decoders.WordPiece(),
)
train(
    "patterns",
    *byte_pairs(340),
    # Hugging Face doubles what is inserted at the very start of a text.
    normalizer=normalizers.Sequence(
        [normalizers.Strip(), normalizers.Nmt(), normalizers.Replace(Regex(r"(?!\A)\b"), "|")]
    ),
    pre_tokenizer=pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(r"[\p{L}&&[^aeiou]]{2}|[[0-4][;:]]"), "isolated"),
            pre_tokenizers.Split(Regex("s*"), "merged_with_previous"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    ),
)
train(
    "t5",
    models.Unigram(),
    trainers.UnigramTrainer(vocab_size=160, special_tokens=SPECIAL, unk_token="[UNK]", show_progress=False),
    normalizer=normalizers.Precompiled(compile_character_map()),
    pre_tokenizer=pre_tokenizers.Sequence([pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Metaspace()]),
    post_processor=processors.TemplateProcessing("$A </s>", "$A </s> $B </s>", [("</s>", 1)]),
    decoder=decoders.Metaspace(),
)
write_llama("llama", normalizer=normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]))
write_llama("mistral", pre_tokenizer=pre_tokenizers.Metaspace(prepend_scheme="first", split=False))
