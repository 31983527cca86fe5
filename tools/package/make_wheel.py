"""Packs the Python package with the command, every library that manylinux lacks, and their licences."""

import argparse
import base64
import hashlib
import tempfile
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from bundle import copy, copy_licences, find_libraries, install_binary, read_version, run
from symbol_versions import lower_cxx_version

# A process can have only one of each.
FROM_SYSTEM = {"libstdc++.so.6", "libgcc_s.so.1"}


def private_name(name: str) -> str:
    """The loader takes one name for one library, so ours must not pass for the libcrypto or libz of the host's."""
    # The runtime asks for this one by its name, and is content with a host's.
    return name if name == "libgomp.so.1" else name.replace(".so", "-mlc.so", 1)


def stage_binaries(options: argparse.Namespace, package: Path) -> list[Path]:
    """Gives the libraries that it has bundled."""
    found = find_libraries([options.library], options.conda)
    bundled = {name: path for name, path in found.items() if name not in FROM_SYSTEM}
    install_binary(options.program, package / "bin/mlc", "$ORIGIN/../lib", options.llvm)
    install_binary(options.extension, package / options.extension.name, "$ORIGIN/lib", options.llvm)
    libraries = {private_name(name): path for name, path in bundled.items()} | {options.library.name: options.library}
    for name, path in libraries.items():
        target = package / "lib" / name
        install_binary(path, target, "$ORIGIN", options.llvm)
        lower_cxx_version(target, options.llvm)
        needed = sorted(bundled.keys() & run("patchelf", "--print-needed", target).split())
        renames = [word for old in needed for word in ("--replace-needed", old, private_name(old))]
        if renames:
            run("patchelf", *renames, target)
        run("patchelf", "--set-soname", name, target)
    return list(bundled.values())


def describe_project(project: dict[str, Any], version: str, licences: list[str]) -> str:
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", project["name"]),
        ("Version", version),
        ("Summary", project["description"]),
        ("Requires-Python", project["requires-python"]),
        *(("License-File", licence) for licence in licences),
        *(("Requires-Dist", requirement) for requirement in project["dependencies"]),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        fields.append(("Provides-Extra", extra))
        fields += [("Requires-Dist", f'{requirement}; extra == "{extra}"') for requirement in requirements]
    return "".join(f"{key}: {value}\n" for key, value in fields)


def describe_entry_points(project: dict[str, Any]) -> str:
    lines = []
    for group, entries in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items()), ""]
    return "\n".join(lines)


def list_files(root: Path) -> list[str]:
    return sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())


def write_record(root: Path, record: Path) -> None:
    lines = []
    for name in list_files(root):
        content = (root / name).read_bytes()
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        lines.append(f"{name},sha256={digest},{len(content)}\n")
    record.write_text("".join(lines) + f"{record.relative_to(root)},,\n")


def stage(options: argparse.Namespace, root: Path) -> None:
    name, version, tag = options.wheel.stem.split("-", 2)
    for source in options.sources:
        copy(source, root / name / source.name)
    bundled = stage_binaries(options, root / name)
    if (built := read_version(root / name / "bin/mlc")) != version:
        raise SystemExit(f"the wheel is named for version {version}, but mlc is {built}")

    # An installer replaces this first line with one that names its own Python.
    script = root / f"{name}-{version}.data/scripts/mlc"
    script.parent.mkdir(parents=True)
    script.write_text("#!python\n" + options.command.read_text())
    script.chmod(0o755)

    info = root / f"{name}-{version}.dist-info"
    project = tomllib.loads(options.project.read_text())["project"]
    copy_licences(bundled, options.conda, info / "licenses")
    (info / "METADATA").write_text(describe_project(project, version, list_files(info / "licenses")))
    (info / "WHEEL").write_text(f"Wheel-Version: 1.0\nGenerator: mlc\nRoot-Is-Purelib: false\nTag: {tag}\n")
    (info / "entry_points.txt").write_text(describe_entry_points(project))
    write_record(root, info / "RECORD")


def pack(root: Path, wheel: Path) -> None:
    with zipfile.ZipFile(wheel, "w") as archive:
        # The specification asks for the metadata to come last.
        for name in sorted(list_files(root), key=lambda name: ".dist-info/" in name):
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if (root / name).stat().st_mode & 0o100 else 0o100644) << 16
            archive.writestr(entry, (root / name).read_bytes(), zipfile.ZIP_DEFLATED)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("--sources", type=Path, nargs="+", required=True)
    for name in ("project", "command", "program", "library", "extension", "conda", "llvm"):
        parser.add_argument(f"--{name}", type=Path, required=True)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        stage(options, Path(scratch))
        pack(Path(scratch), options.wheel)


if __name__ == "__main__":
    main()
