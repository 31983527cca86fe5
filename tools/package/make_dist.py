"""Packs mlc with every library that it loads but the C library, and with their licences."""

import argparse
import tempfile
from pathlib import Path

from bundle import copy, copy_licences, find_libraries, install_binary, read_version, run

HERE = Path(__file__).parent


def stage(options: argparse.Namespace, root: Path) -> None:
    bundled = find_libraries([*options.libraries, options.program], options.conda, options.sysroot)
    install_binary(options.program, root / "bin/mlc", "$ORIGIN/../lib/mlc", options.llvm)
    for library in options.libraries:
        install_binary(library, root / "lib" / library.name, "$ORIGIN/mlc:$ORIGIN", options.llvm)
    for name, path in bundled.items():
        install_binary(path, root / "lib/mlc" / name, "$ORIGIN", options.llvm)

    for header in options.headers:
        copy(header, root / "include/mlc" / header.name)
    copy(options.conda / "include/dlpack/dlpack.h", root / "include/mlc/dlpack/dlpack.h")
    copy(HERE / "mlc-config.cmake", root / "lib/cmake/mlc/mlc-config.cmake")
    version = read_version(root / "bin/mlc", options.sysroot)
    (root / "lib/pkgconfig").mkdir()
    for template in HERE.glob("*.pc"):
        (root / "lib/pkgconfig" / template.name).write_text(template.read_text().replace("@VERSION@", version))
    copy_licences(list(bundled.values()), options.conda, root / "share/doc/mlc", options.sysroot)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    for name in ("libraries", "headers"):
        parser.add_argument(f"--{name}", type=Path, nargs="+", required=True)
    for name in ("program", "conda", "llvm"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    parser.add_argument("--sysroot", type=Path, help="of a build for AArch64 on another machine")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stage(options, Path(scratch, "mlc"))
        run("tar", "--sort=name", "--owner=0", "--group=0", "-C", scratch, "-czf", options.archive, "mlc")


if __name__ == "__main__":
    main()
