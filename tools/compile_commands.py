#!/usr/bin/env python3
"""Writes compile_commands.json for editors and clang-tidy, and builds the headers that it needs."""

import json
import re
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def bazel(command: str, *arguments: str) -> str:
    quiet = ["--noshow_progress", "--ui_event_filters=-info"]
    line = [str(ROOT / "tools/bazel"), command, *quiet, *arguments]
    return subprocess.run(line, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    bazel("build", "--show_result=0", "//third_party:mlir.pch")
    bazel("build", "--show_result=0", "--output_groups=compilation_prerequisites_INTERNAL_", "//...")
    graph = json.loads(bazel("aquery", "--output=jsonproto", "--noinclude_artifacts", "mnemonic(CppCompile, //...)"))
    external = bazel("info", "output_base").strip() + "/external/"
    commands = {}
    for action in graph["actions"]:
        arguments = [re.sub("^external/", external, argument) for argument in action["arguments"]]
        source = arguments[arguments.index("-c") + 1]
        commands[source] = {"directory": str(ROOT), "file": source, "arguments": arguments}
    (ROOT / "compile_commands.json").write_text(json.dumps(list(commands.values()), indent=1))


if __name__ == "__main__":
    main()
