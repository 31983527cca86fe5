"""Builds twelve further architectures, with seeded weights. usage: more_models.py [NAME...]

They guard against tuning for the main workloads alone, so none may be dropped for being slow.
"""

import sys
from collections.abc import Callable
from typing import Any

import timm
import torch
import torchvision
import transformers
import zoo


class Detector(torch.nn.Module):
    """A torchvision detector's raw boxes and scores, side by side."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.backbone, self.head = model.backbone, model.head

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return torch.cat(list(self.head(list(self.backbone(pixels).values())).values()), dim=-1)


class Segmenter(torch.nn.Module):
    """A torchvision segmenter's scores for each pixel."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> Any:
        return self.model(pixels)["out"]


def vision(name: str, make: Callable[[], torch.nn.Module], size: int = 224, mlir: bool = False) -> None:
    zoo.exported(name, zoo.seeded(make, size), zoo.photos(1, size), mlir)


def transformer(name: str, make: Callable[[], torch.nn.Module], inputs: zoo.Tensors, mlir: bool = False) -> None:
    torch.manual_seed(0)
    zoo.exported(name, zoo.FirstResult(make(), list(inputs)), inputs, mlir)


def tokens(length: int = 128) -> zoo.Tensors:
    ids = torch.randint(1000, (1, length), generator=torch.Generator().manual_seed(0))
    return {"input_ids": ids, "attention_mask": (torch.arange(length) < length - 9).long()[None]}


def ssdlite() -> torch.nn.Module:
    return Detector(torchvision.models.detection.ssdlite320_mobilenet_v3_large(weights_backbone=None))


def lraspp() -> torch.nn.Module:
    return Segmenter(torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None))


def segformer() -> torch.nn.Module:
    return transformers.SegformerForSemanticSegmentation(transformers.SegformerConfig(num_labels=19))


def gpt2() -> torch.nn.Module:
    return transformers.GPT2Model(transformers.GPT2Config(n_layer=4, use_cache=False))


def distilbert() -> torch.nn.Module:
    return transformers.DistilBertModel(transformers.DistilBertConfig(n_layers=3, vocab_size=1000))


def whisper(name: str) -> None:
    """The tiny model's encoder, on ten seconds of sound."""
    features = transformers.WhisperFeatureExtractor()(zoo.speech(), sampling_rate=16000, return_tensors="pt")
    config = transformers.WhisperConfig(max_source_positions=500)
    inputs = {"input_features": features.input_features[..., :1000].contiguous()}
    transformer(name, lambda: transformers.WhisperModel(config).encoder, inputs)


def whisper_encoder(name: str) -> None:
    """The same on thirty seconds, where attention over 1,500 positions is about half of the work."""
    config = transformers.WhisperConfig(num_mel_bins=80)
    transformer(name, lambda: transformers.WhisperModel(config).encoder, {"input_features": torch.randn(1, 80, 3000)})


def wav2vec2(name: str) -> None:
    config = transformers.Wav2Vec2Config(num_hidden_layers=3)
    inputs = {"input_values": torch.from_numpy(zoo.speech()[None, :32000])}
    transformer(name, lambda: transformers.Wav2Vec2ForCTC(config), inputs)


MORE: dict[str, Callable[[str], None]] = {
    "efficientnet": lambda n: vision(n, lambda: timm.create_model("efficientnet_b0")),
    "convnext": lambda n: vision(n, lambda: timm.create_model("convnext_atto", ls_init_value=0.5)),
    "shufflenet": lambda n: vision(n, torchvision.models.shufflenet_v2_x1_0),
    "swin": lambda n: vision(n, lambda: timm.create_model("swin_tiny_patch4_window7_224")),
    "googlenet_mlir": lambda n: vision(
        n, lambda: torchvision.models.googlenet(aux_logits=False, init_weights=False), mlir=True
    ),
    "ssdlite": lambda n: vision(n, ssdlite, 320),
    "lraspp": lambda n: vision(n, lraspp, 320),
    "segformer": lambda n: transformer(n, segformer, zoo.photos(1, 256)),
    "gpt2": lambda n: transformer(n, gpt2, tokens()),
    "distilbert_mlir": lambda n: transformer(n, distilbert, tokens(), mlir=True),
    "whisper": whisper,
    "whisper_encoder": whisper_encoder,
    "wav2vec2": wav2vec2,
}

if __name__ == "__main__":
    zoo.build(MORE, sys.argv[1:])
