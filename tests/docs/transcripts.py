"""Runs the ```console blocks of Markdown files, and compares what their commands print.

usage: transcripts.py MLC FILE...

A command starts with "$ ", and goes on after a backslash. The lines below it are its standard output
and error, in which "..." stands for any text. It must succeed, unless the last of them is "[N]" with
its exit status. Each file runs in its own copy of the current folder, with `mlc` on the PATH.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path


def commands_of(page: Path) -> list[tuple[str, str]]:
    blocks = re.findall(r"^```console\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    return re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.MULTILINE)


def count_failures(mlc: Path, page: Path, scratch: Path) -> int:
    subprocess.run(["cp", "-rs", Path.cwd(), scratch / "work"], check=True)
    (scratch / "mlc").symlink_to(mlc.resolve())
    environment = os.environ | {"PATH": f"{scratch}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(scratch / "cache")}
    failures = 0
    for command, expected in commands_of(page):
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=scratch / "work",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        printed = done.stdout + (f"[{done.returncode}]\n" if done.returncode else "")
        fails = re.search(r"^\[\d+\]\n\Z", expected, re.MULTILINE) is not None
        pattern = ".*".join(map(re.escape, expected.rstrip().split("...")))
        if fails != bool(done.returncode) or not re.fullmatch(pattern, printed.rstrip(), re.DOTALL):
            print(f"{page}: $ {command}\n--- expected\n{expected}--- printed\n{printed}")
            failures += 1
    return failures


def main(mlc: str, *names: str) -> int:
    pages = [Path(name) for name in names if name.endswith(".md")]
    failures = 0
    for page in pages:
        with tempfile.TemporaryDirectory() as scratch:
            failures += count_failures(Path(mlc), page, Path(scratch))
    total = sum(len(commands_of(page)) for page in pages)
    print(f"{total - failures} passed, {failures} failed")
    return int(failures > 0 or total == 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
