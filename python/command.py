"""The wheel's `mlc` command, which becomes the real program without importing the package."""

import importlib.util
import os
import signal
import sys


def main() -> None:
    package = importlib.util.find_spec("mlc")
    if package is None or package.origin is None:
        sys.exit("mlc: its Python package is not installed")
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(package.origin), "bin", "mlc")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
