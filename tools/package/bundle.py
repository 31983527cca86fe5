"""Gathers the libraries that mlc loads, and their licences, for the archive and the wheel."""

import json
import re
import shutil
import subprocess
from pathlib import Path

GLIBC = re.compile(r"(ld-linux.*|lib(c|dl|m|mvec|pthread|resolv|rt))\.so")
# Linked statically or header-only, so ldd does not show them.
DEBIAN_INSIDE = ["libmlir-22-dev", "libutf8proc-dev", "libxxhash-dev"]
CONDA_INSIDE = ["cli11", "cpp-httplib", "dlpack", "nlohmann_json"]


def run(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def emulator(sysroot: Path | None) -> list[str | Path]:
    """What a program's command starts with. One that was built against a sysroot is for AArch64."""
    return ["qemu-aarch64", "-L", sysroot] if sysroot else []


def needed_by(binary: Path, sysroot: Path | None) -> dict[str, Path]:
    lister: list[str | Path] = ["ldd"]
    if sysroot:
        lister = [*emulator(sysroot), "-E", "LD_TRACE_LOADED_OBJECTS=1", sysroot / "lib/ld-linux-aarch64.so.1"]
    found = re.findall(r"\t([^/\s]+) => (/.*) \(0x", run(*lister, binary.absolute()))
    paths = {name: Path(path) for name, path in found if not GLIBC.match(name)}
    if sysroot:
        paths = {name: sysroot / path.relative_to("/") for name, path in paths.items()}
    return {name: path.resolve() for name, path in paths.items()}


def find_libraries(binaries: list[Path], conda: Path, sysroot: Path | None = None) -> dict[str, Path]:
    """All that they load beside each other and the C library, by the names that they load them under."""
    # The runtime opens it with dlopen, so ldd does not show it.
    folder = sysroot / "usr/lib/aarch64-linux-gnu" if sysroot else conda / "lib"
    found = {"libgomp.so.1": (folder / "libgomp.so.1").resolve()}
    for binary in binaries:
        found |= needed_by(binary, sysroot)
    own = {binary.name for binary in binaries}
    return {name: path for name, path in found.items() if name not in own}


def read_version(program: Path, sysroot: Path | None = None) -> str:
    return run(*emulator(sysroot), program, "--version").split()[1]


def install_binary(source: Path, target: Path, search_path: str, llvm: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    run(llvm / "bin/llvm-strip", "--strip-unneeded", source, "-o", target)
    target.chmod(0o755)
    run("patchelf", "--set-rpath", search_path, target)


def find_owners(libraries: list[Path], sysroot: Path | None) -> list[str]:
    """The Debian packages that they are from."""
    if sysroot:
        names = {f"./{path.relative_to(sysroot.resolve())}" for path in libraries}
        return [listing.name for listing in sysroot.glob("lists/*") if names & set(listing.read_text().split())]
    # dpkg knows some libraries under /lib, and others under /usr/lib.
    patterns = ["*" + str(path).removeprefix("/usr") for path in libraries]
    return [line.split(":")[0] for line in run("dpkg-query", "--search", *patterns).splitlines()]


def copy_licences(bundled: list[Path], conda: Path, root: Path, sysroot: Path | None = None) -> None:
    copy(Path("LICENSE"), root / "LICENSE")
    conda, folder = conda.resolve(), root / "third_party"
    for record in (json.loads(file.read_text()) for file in conda.glob("conda-meta/*.json")):
        if record["name"] in ("libgcc", "libgomp", "libstdcxx"):
            shutil.copytree(conda / "share/licenses", folder / "gcc", dirs_exist_ok=True)
        elif record["name"] in CONDA_INSIDE or any(conda / file in bundled for file in record["files"]):
            shutil.copytree(Path(record["extracted_package_dir"]) / "info/licenses", folder / record["name"])
    owners = find_owners([path for path in bundled if conda not in path.parents], sysroot)
    for package in {*owners, *DEBIAN_INSIDE}:
        copy((sysroot or Path("/")) / "usr/share/doc" / package / "copyright", folder / package / "copyright")
    for licence in sysroot.glob("onnx-*/LICENSE") if sysroot else []:
        copy(licence, folder / "onnx" / licence.name)
    # Debian's files refer to these for the full texts.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for name, pattern in [
        ("fast_matrix_market", "fast_matrix_market-*/LICENSE.txt"),
        ("llama.cpp", "llama_cpp*/LICENSE"),
    ]:
        for licence in conda.glob("share/" + pattern):
            copy(licence, folder / name / licence.name)
