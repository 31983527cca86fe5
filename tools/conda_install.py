"""Makes a conda-forge environment on a machine that has no conda.

usage: conda_install.py FOLDER SPEC...
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: str, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    # The release archive takes the packages' licences from this cache.
    cache = Path(folder).parent / "packages"
    await rattler.install(records, folder, cache_dir=cache, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(sys.argv[1], sys.argv[2:]))
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
