"""What the wheel installs."""

import importlib.metadata
import subprocess
import sysconfig
from pathlib import Path

import mlc
from samples import DIGITS, run_python


def test_the_command_runs():
    command = Path(sysconfig.get_path("scripts"), "mlc")
    assert subprocess.check_output([command, "--version"], text=True).split()[1] == importlib.metadata.version("mlc")
    seven = f"--input=@{DIGITS.parent / 'seven.png'}"
    assert subprocess.check_output([command, "run", DIGITS, seven, "--top=1"], text=True).split()[0] == "7"
    assert subprocess.run([command, "run", "missing.onnx"], capture_output=True, check=False).returncode == 2


def test_the_metadata():
    distribution = importlib.metadata.distribution("mlc")
    assert distribution.version == mlc.__version__
    assert distribution.metadata.get_all("Provides-Extra") == ["spark", "torch"]
    entry_points = [(each.group, each.name, each.value) for each in distribution.entry_points]
    assert entry_points == [("torch_dynamo_backends", "mlc", "mlc.torch_backend:compile_graph")]
    files = {str(file) for file in distribution.files}
    licences = f"mlc-{mlc.__version__}.dist-info/licenses"
    assert {"mlc/py.typed", f"{licences}/LICENSE", f"{licences}/third_party/libmlir-22-dev/copyright"} <= files


def test_it_imports_no_framework_and_loads_only_its_own_libraries():
    done = run_python("""
import ctypes, sys, tempfile, numpy
def libraries():
    return {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line and "cpython" not in line}
before = libraries()
import mlc
print(*{"torch", "scipy", "pyspark", "ml_dtypes"} & sys.modules.keys(), *libraries() - before)
""")
    loaded = done.stdout.split()
    assert any(path.endswith("/libmlc_whole.so") for path in loaded), done.stderr
    of_the_system = ("libdl.", "libpthread.", "librt.", "libstdc++.", "libgcc_s.")
    package = str(Path(mlc.__file__).resolve().parent)
    assert [
        path for path in loaded if not path.startswith(package) and not Path(path).name.startswith(of_the_system)
    ] == []
