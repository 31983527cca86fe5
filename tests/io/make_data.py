"""Writes data/ with the formats' own libraries: numpy, onnx, safetensors and pillow."""

import wave
from pathlib import Path

import numpy as np
import onnx
from PIL import Image
from safetensors.numpy import save_file

DATA = Path(__file__).parent / "data"
counts = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
tensors = {"counts": counts, "flags": np.array([True, False, True])}

np.save(DATA / "plain.npy", counts)
np.save(DATA / "big_endian.npy", counts.astype(">f4"))
np.save(DATA / "column_major.npy", np.asfortranarray(counts))
np.save(DATA / "complex_big_endian.npy", np.array([1 + 2j, -3.5j], ">c8"))
np.save(DATA / "strings.npy", np.array(["cat"]))
with open(DATA / "version_3.npy", "wb") as file:
    np.lib.format.write_array(file, counts, version=(3, 0))
np.savez_compressed(DATA / "two.npz", **tensors)
save_file(tensors, DATA / "two.safetensors", metadata={"format": "np"})
onnx.save_tensor(onnx.numpy_helper.from_array(counts), DATA / "raw.pb")
onnx.save_tensor(onnx.helper.make_tensor("", onnx.TensorProto.INT8, [3], [-128, 0, 127]), DATA / "typed_i8.pb")
onnx.save_tensor(onnx.helper.make_tensor("", onnx.TensorProto.FLOAT16, [2], [1.5, -2]), DATA / "typed_f16.pb")

Image.fromarray(counts.reshape(2, 4, 3).astype(np.uint8) * 10).save(DATA / "counts.png")
# Six blocks of grey, which each file stores turned so that its orientation tag undoes it.
blocks = Image.fromarray(np.kron([[0, 50, 100], [150, 200, 250]], np.ones((8, 8))).astype(np.uint8))
turns = ["FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE", "ROTATE_90", "TRANSVERSE", "ROTATE_270"]
for orientation, stored in enumerate([blocks, *[blocks.transpose(Image.Transpose[turn]) for turn in turns]], 1):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored.save(DATA / f"orientation_{orientation}.jpg", exif=exif, quality=100, optimize=True)

tone = np.round(16384 * np.sin(2 * np.pi * 500 * np.arange(400) / 8000))
for name, channels in {"ramp": np.outer(np.arange(1, 6), [2048, 6144]), "tone": tone[:, None]}.items():
    with wave.open(str(DATA / f"{name}.wav"), "wb") as sound:
        sound.setparams((channels.shape[1], 2, 8000, 0, "NONE", ""))
        sound.writeframes(channels.astype("<i2").tobytes())
