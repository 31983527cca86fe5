"""Lets a library run on the C++ library of GCC 11, which is the newest that manylinux_2_34 may count on.

A wheel cannot bring its own, as the archive does: NumPy loads the system's, and two in a process share their locales'
tables and crash. GCC 12 gave condition_variable::wait a second version, which differs only in letting a cancelled
thread unwind. mlc cancels no thread, and needs nothing else that is so new.
"""

import re
import struct
from pathlib import Path

from bundle import run

NEW, OLD = "GLIBCXX_3.4.30", "GLIBCXX_3.4.11"
WAIT = "_ZNSt18condition_variable4waitERSt11unique_lockISt5mutexE"


def elf_hash(name: str) -> bytes:
    """As the System V ABI defines it."""
    value = 0
    for byte in name.encode():
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return struct.pack("<I", value)


def lower_cxx_version(library: Path, llvm: Path) -> None:
    symbols = run(llvm / "bin/llvm-nm", "--dynamic", "--undefined-only", library)
    too_new = set(re.findall(rf"(\S+)@{re.escape(NEW)}$", symbols, re.MULTILINE))
    if not too_new:
        return
    if too_new != {WAIT}:
        raise SystemExit(f"{library.name} needs a C++ library newer than GCC 11's for {sorted(too_new - {WAIT})}")
    # A version that is needed is a name among the dynamic strings, and an entry with the hash of that name.
    changes = [(".dynstr", NEW.encode(), OLD.encode()), (".gnu.version_r", elf_hash(NEW), elf_hash(OLD))]
    sections = run(llvm / "bin/llvm-readelf", "--section-headers", "--wide", library)
    with library.open("r+b") as file:
        for section, new, old in changes:
            [place] = re.findall(rf"\] {re.escape(section)} +\w+ +\w+ (\w+) (\w+)", sections)
            offset, size = (int(number, 16) for number in place)
            file.seek(offset)
            content = file.read(size)
            if content.count(new) != 1:
                raise SystemExit(f"{section} of {library.name} does not name {NEW} once")
            file.seek(offset + content.index(new))
            file.write(old)
