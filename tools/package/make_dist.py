"""Packs mlc with every library that it loads but the C library, and with their licences."""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt))\.so")
# Linked statically or header-only, so ldd does not show them.
DEBIAN_INSIDE = ["libmlir-22-dev", "libutf8proc-dev", "libxxhash-dev"]
CONDA_INSIDE = ["cli11", "dlpack", "nlohmann_json"]


def run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def needed_by(binary: Path) -> dict[str, Path]:
    found = re.findall(r"(\S+) => (/.*) \(0x", run("ldd", binary))
    return {name: Path(path).resolve() for name, path in found if not GLIBC.match(name)}


def install_binary(source: Path, target: Path, search_path: str, llvm: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    run(llvm / "bin/llvm-strip", "--strip-unneeded", source, "-o", target)
    target.chmod(0o755)
    run("patchelf", "--set-rpath", search_path, target)


def copy_licences(bundled: list[Path], conda: Path, folder: Path) -> None:
    for record in (json.loads(file.read_text()) for file in conda.glob("conda-meta/*.json")):
        if record["name"] in ("libgcc", "libgomp", "libstdcxx"):
            shutil.copytree(conda / "share/licenses", folder / "gcc", dirs_exist_ok=True)
        elif record["name"] in CONDA_INSIDE or any(conda / file in bundled for file in record["files"]):
            shutil.copytree(Path(record["extracted_package_dir"]) / "info/licenses", folder / record["name"])
    # dpkg knows some libraries under /lib, and others under /usr/lib.
    patterns = ["*" + str(path).removeprefix("/usr") for path in bundled if conda not in path.parents]
    owners = [line.split(":")[0] for line in run("dpkg-query", "--search", *patterns).splitlines()]
    for package in {*owners, *DEBIAN_INSIDE}:
        copy(Path("/usr/share/doc", package, "copyright"), folder / package / "copyright")
    # Debian's files refer to these for the full texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for name, pattern in [
        ("fast_matrix_market", "fast_matrix_market-*/LICENSE.txt"),
        ("llama.cpp", "llama_cpp*/LICENSE"),
    ]:
        for licence in conda.glob("share/" + pattern):
            copy(licence, folder / name / licence.name)


def stage(options: argparse.Namespace, root: Path) -> None:
    # The runtime opens it with dlopen, so ldd does not show it.
    bundled = {"libgomp.so.1": (options.conda / "lib/libgomp.so.1").resolve()}
    for binary in [*options.libraries, options.program]:
        bundled |= needed_by(binary)
    for library in options.libraries:
        bundled.pop(library.name, None)
    install_binary(options.program, root / "bin/mlc", "$ORIGIN/../lib/mlc", options.llvm)
    for library in options.libraries:
        install_binary(library, root / "lib" / library.name, "$ORIGIN/mlc:$ORIGIN", options.llvm)
    for name, path in bundled.items():
        install_binary(path, root / "lib/mlc" / name, "$ORIGIN", options.llvm)

    for header in options.headers:
        copy(header, root / "include/mlc" / header.name)
    copy(options.conda / "include/dlpack/dlpack.h", root / "include/mlc/dlpack/dlpack.h")
    copy(HERE / "mlc-config.cmake", root / "lib/cmake/mlc/mlc-config.cmake")
    version = run(root / "bin/mlc", "--version").split()[1]
    (root / "lib/pkgconfig").mkdir()
    for template in HERE.glob("*.pc"):
        (root / "lib/pkgconfig" / template.name).write_text(template.read_text().replace("@VERSION@", version))
    copy(Path("LICENSE"), root / "share/doc/mlc/LICENSE")
    copy_licences(list(bundled.values()), options.conda.resolve(), root / "share/doc/mlc/third_party")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    for name in ("libraries", "headers"):
        parser.add_argument(f"--{name}", type=Path, nargs="+", required=True)
    for name in ("program", "conda", "llvm"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stage(options, Path(scratch, "mlc"))
        run("tar", "--sort=name", "--owner=0", "--group=0", "-C", scratch, "-czf", options.archive, "mlc")


if __name__ == "__main__":
    main()
