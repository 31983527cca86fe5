"""Lets pip install a checkout, as PEP 517 describes. Bazel does the work."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, NoReturn


class UnsupportedOperation(Exception):
    """PEP 517 gives it this name."""


def build_sdist(sdist_directory: str, config_settings: Any = None) -> NoReturn:
    raise UnsupportedOperation("mlc's source release is its repository")


def build_wheel(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    # pip's isolation would reach the Pythons that tools/setup runs.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
    # pip deletes its clone, so nothing that belongs to the clone may stay: no server, and no outputs but the cache's.
    with tempfile.TemporaryDirectory() as scratch:
        bazel = ["tools/bazel", "--batch", f"--output_base={scratch}/base"]
        subprocess.run([*bazel, "build", f"--symlink_prefix={scratch}/", "//:wheel"], env=environment, check=True)
        [wheel] = Path(scratch, "bin").glob("*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name
