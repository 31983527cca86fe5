"""Compares mlc's tokenizers with Hugging Face's on seeded texts. It needs the `tokenizers` package.

usage: compare_tokenizers.py LIBMLC_TASKS FOLDER...
"""

import ctypes
import random
import sys
from pydoc_data.topics import topics
from typing import Any

from tokenizers import Tokenizer

COUNT = 3000
PROSE = " ".join(topics.values())
WORDS = "Café naïve Ångström İstanbul ΟΔΟΣ Straße ﬁ ½ ™ Ｆｕｌｌ ㌔ 编译器は速い ｶﾞ 한국어 текст مرحبا שָׁלוֹם हिन्दी ภาษาไทย Việt"
SIGNS = "👩\u200d💻 🇫🇷 ❤\ufe0f 👍🏽 𠀀 e\u0301 a\u0316\u0301\u0328 \u1112\u1161\u11ab ▁ ▁▁x 3.14159 1,000,000 don't I'LL ... ---"
BLANKS = " \t\n\u00a0\u2003\u3000\u200b\ufeff\0\a\ufffd\u00ad"
PIECES = [*WORDS.split(), *SIGNS.split(), *BLANKS, "  ", "     ", "\r\n", "\n\n"]


class Text(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device", ctypes.c_int64),
        ("rank", ctypes.c_int32),
        ("type", ctypes.c_int32),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
    )


class Own:
    def __init__(self, library: str, folder: str) -> None:
        self.library, self.handle = ctypes.CDLL(library), ctypes.c_void_p()
        self.library.mlcTaskLastError.restype = ctypes.c_char_p
        self.check(self.library.mlcTokenizerLoad(folder.encode(), ctypes.byref(self.handle)))

    def check(self, status: int) -> None:
        if status:
            raise RuntimeError(self.library.mlcTaskLastError().decode())

    def take(self, function: Any, bytes_each: int, *arguments: Any) -> bytes:
        tensor = ctypes.POINTER(Tensor)()
        self.check(function(self.handle, *arguments, ctypes.byref(tensor)))
        data = ctypes.string_at(tensor[0].data, bytes_each * tensor[0].shape[tensor[0].rank - 1])
        self.library.mlcTaskFree(tensor)
        return data

    def encode(self, texts: list[str], most: int) -> list[int]:
        """The ids, and then their types."""
        views = (Text * len(texts))(*(Text(text.encode(), len(text.encode())) for text in texts))
        return list(
            memoryview(self.take(self.library.mlcTokenizerEncode, 16, views, len(texts), ctypes.c_int64(most))).cast(
                "q"
            )
        )

    def decode(self, ids: list[int]) -> str:
        return self.take(
            self.library.mlcTokenizerDecode, 1, (ctypes.c_int64 * len(ids))(*ids), ctypes.c_int64(len(ids))
        ).decode()


def draw_text(chance: random.Random, pieces: list[str]) -> str:
    def draw() -> str:
        start = chance.randrange(len(PROSE))
        return PROSE[start : start + chance.randrange(60)] if chance.random() < 0.3 else chance.choice(pieces)

    return "".join(draw() + chance.choice(["", " "]) for _ in range(chance.randrange(12)))


def count_differences(library: str, folder: str) -> int:
    own, theirs = Own(library, folder), Tokenizer.from_file(f"{folder}/tokenizer.json")
    theirs.no_padding()
    chance = random.Random(0)
    pieces = PIECES + [token.content for token in theirs.get_added_tokens_decoder().values()][:8]
    differences = 0
    for _ in range(COUNT):
        text, other, most = draw_text(chance, pieces), draw_text(chance, pieces), chance.randrange(8, 80)
        theirs.no_truncation()
        one = theirs.encode(text)
        theirs.enable_truncation(most)
        pair = theirs.encode(text, other)
        agreements = {
            "ids": own.encode([text], -1) == one.ids + one.type_ids,
            "pair": own.encode([text, other], most) == pair.ids + pair.type_ids,
            "decoded": own.decode(one.ids) == theirs.decode(one.ids),
        }
        if not all(agreements.values()):
            differences += 1
            if differences <= 3:
                print(f"{agreements} for {text!r}, {other!r}, {most}")
    print(f"{folder}: {differences} of {COUNT} differ")
    return differences


if __name__ == "__main__":
    sys.exit(int(sum(count_differences(sys.argv[1], folder) for folder in sys.argv[2:]) > 0))
