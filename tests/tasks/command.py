"""Runs mlc as a user would, in a folder of the test's own."""

import json
import os
import pty
import shutil
import subprocess
import tempfile
import unittest
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

MLC = Path("mlc").resolve()
DATA = Path("tests/tasks/data").absolute()


class Terminal:
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def type(self, text: str) -> str:
        """Gives all that is shown until the command ends."""
        os.write(self.descriptor, text.encode())
        shown = b""
        with suppress(OSError):
            while part := os.read(self.descriptor, 4096):
                shown += part
        return shown.decode()


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {"HOME": str(self.folder), "XDG_CACHE_HOME": os.environ["TEST_TMPDIR"]}

    def copy(self, model: str) -> Path:
        return Path(shutil.copytree(DATA / model, self.folder / model, copy_function=shutil.copyfile))

    def attempt(self, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        command = [str(MLC), *arguments]
        return subprocess.run(
            command, input=given, cwd=self.folder, env=self.environment, capture_output=True, check=False
        )

    @contextmanager
    def start_on_terminal(self, *arguments: str) -> Iterator[Terminal]:
        own, other = pty.openpty()
        self.addCleanup(os.close, own)
        with subprocess.Popen(
            [str(MLC), *arguments], cwd=self.folder, env=self.environment, stdin=other, stdout=other, stderr=other
        ) as process:
            os.close(other)
            yield Terminal(own)
        self.assertEqual(process.returncode, 0)

    def run_mlc(self, *arguments: str, given: bytes = b"") -> str:
        done = self.attempt(*arguments, given=given)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout.decode()

    def report(self, *arguments: str, given: bytes = b"") -> Any:
        return json.loads(self.run_mlc(*arguments, "--json", given=given))

    def refusal(self, *arguments: str, given: bytes = b"") -> str:
        done = self.attempt(*arguments, given=given)
        self.assertEqual(done.returncode, 2, done.stderr)
        return done.stderr.decode()

    def assert_close(self, got: Any, wanted: Any) -> None:
        if not isinstance(wanted, list):
            self.assertAlmostEqual(got, wanted, delta=1e-4)
            return
        for one, other in zip(got, wanted, strict=True):
            self.assert_close(one, other)
