"""Runs clang-tidy on all C++ sources, as one translation unit so that headers are parsed once."""

import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pybind11

sources = sorted(Path("cpp").rglob("*.cpp"))
# The static analyzer looks into included sources only from a file with this name.
unit = Path("build/UnifiedSource.cpp")
unit.parent.mkdir(exist_ok=True)
unit.write_text("".join(f'#include "{path.resolve()}"  // NOLINT\n' for path in sources))

pythran = find_spec("pythran").submodule_search_locations[0]
headers = [pybind11.get_include(), sysconfig.get_path("include"), pythran]
flags = [
    "-std=c++20",
    "-Wall",
    "-Wextra",
    "-Wno-missing-field-initializers",
    "-DGDCORE_MODULE=core",
]
flags += [f"-I{Path('cpp').resolve()}", *(f"-isystem{path}" for path in headers)]
clang_tidy = Path(sys.executable).with_name("clang-tidy")
sys.exit(subprocess.call([clang_tidy, "--quiet", unit, "--", *flags]))
