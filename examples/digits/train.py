"""Trains digits.onnx, and saves a held-out digit as seven.png. Needs torch, onnxscript, pillow and scikit-learn."""

from pathlib import Path

import numpy as np
import onnx
import torch
from PIL import Image
from sklearn.datasets import load_digits
from torch import nn

HERE = Path(__file__).parent
TRAINING = 1500


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    digits = load_digits()
    pixels = np.round(digits.images * 255 / 16).astype(np.uint8)
    images, labels = torch.tensor(pixels[:, None] / 255).float(), torch.tensor(digits.target)

    network = nn.Sequential(
        *[nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)],
        *[nn.Flatten(), nn.Dropout(0.25), nn.Linear(128, 10)],
    )
    optimizer = torch.optim.AdamW(network.parameters(), lr=5e-3)
    for _ in range(30):
        for batch in torch.randperm(TRAINING).split(50):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(images[batch]), labels[batch]).backward()
            optimizer.step()

    model = nn.Sequential(network, nn.Softmax(dim=1)).eval()
    right = model(images[TRAINING:]).argmax(1) == labels[TRAINING:]
    print(f"{right.sum()} of {len(right)} held-out digits are right")
    seven = TRAINING + digits.target[TRAINING:].tolist().index(7)
    Image.fromarray(pixels[seven]).save(HERE / "seven.png")
    print("seven.png:", model(images[seven, None]).tolist())

    exported = torch.onnx.export(
        model, (images[:2],), input_names=["image"], output_names=["probabilities"], dynamic_shapes=({0: "batch"},)
    ).model_proto
    # The exporter's notes on each node hold paths of the machine that ran it.
    for node in exported.graph.node:
        del node.metadata_props[:]
    onnx.save(exported, HERE / "digits.onnx")


if __name__ == "__main__":
    main()
