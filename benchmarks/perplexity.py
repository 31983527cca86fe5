"""Prints the smollm2 workload's perplexity in each precision. usage: perplexity.py MLC [TEXT_FILE]

It reads the first 512 tokens of the text, by default Python's own help on its execution model.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import tokenizers
from workload import Workload

LENGTH = 512


def log_chances(mlc: str, workload: Workload, ids: np.ndarray, precision: str) -> np.ndarray:
    """For each position but the last, the logarithm of each token's chance of coming next."""
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(len(ids))}
    with tempfile.TemporaryDirectory() as scratch:
        command = [mlc, "run", str(workload.path(workload.model)), f"--precision={precision}"]
        command += ["--state=present.*=past_key_values.*", f"--output=logits=@{scratch}/logits.npy"]
        for name, value in inputs.items():
            np.save(f"{scratch}/{name}.npy", value[None])
            command.append(f"--input={name}=@{scratch}/{name}.npy")
        subprocess.run(command, check=True)
        logits = np.load(f"{scratch}/logits.npy")[0, :-1]
    logits -= logits.max(axis=1, keepdims=True)
    return np.asarray(logits - np.log(np.exp(logits).sum(axis=1, keepdims=True)))


def main() -> None:
    workload = Workload.load("smollm2")
    text = Path(sys.argv[2]).read_text() if len(sys.argv) > 2 else " ".join(topics["execmodel"].split())
    tokenizer = tokenizers.Tokenizer.from_file(str(workload.path("tokenizer.json")))
    ids = np.array(tokenizer.encode(text).ids[:LENGTH])
    exact = log_chances(sys.argv[1], workload, ids, "f32")
    for precision in ("f32", "bf16", "int8"):
        chances = exact if precision == "f32" else log_chances(sys.argv[1], workload, ids, precision)
        perplexity = np.exp(-chances[np.arange(len(chances)), ids[1:]].mean())
        agreement = (chances.argmax(axis=1) == exact.argmax(axis=1)).mean()
        divergence = (np.exp(exact) * (exact - chances)).sum(axis=1).mean()
        figures = f"perplexity {perplexity:.2f}, KL divergence {divergence:.3f}, same likeliest token {agreement:.1%}"
        print(f"{precision:5} {figures}", flush=True)


if __name__ == "__main__":
    main()
