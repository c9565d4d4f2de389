"""Build the kernels once for each instruction set. Package metadata is in pyproject.toml."""

import os
import platform
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

DEBUG = os.environ.get("GDFAST_DEBUG") == "1"
OPENMP = os.environ.get("GDFAST_OPENMP") != "0"

# LANES is the number of float64 values in a vector register.
LEVELS = {"baseline": ["-DLANES=2"]}
if platform.machine().lower() in ("x86_64", "amd64"):
    LEVELS["avx2"] = ["-DLANES=4", "-mavx2", "-mfma"]
    # Clang 14 crashes with the foundation alone.
    AVX512 = [f"-mavx512{part}" for part in ("f", "bw", "dq", "vl")]
    LEVELS["avx512"] = ["-DLANES=8", *AVX512, "-mfma", "-mprefer-vector-width=512"]

FLAGS = [
    *(["-O1", "-g"] if DEBUG else ["-O3", "-g0"]),
    # These two let loops with comparisons vectorise, and change no result.
    "-fno-trapping-math",
    "-fno-math-errno",
    # Python's own -fwrapv hides from the vectoriser that an index only grows.
    "-fno-wrapv",
    # Inlining turns a constant argument (a tile size, a loss) into a specialised loop.
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": DEBUG,
    "initializedcheck": DEBUG,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "show_performance_hints": not DEBUG,
}


def extension(name: str, flags: list[str]) -> Extension:
    return Extension(
        f"_gdfast.{name}",
        [f"src/{name}.pyx"],
        include_dirs=["src"],
        depends=["src/shims.h"],
        extra_compile_args=FLAGS + flags,
    )


class BuildKernels(build_ext):
    """Run Cython, add OpenMP where the compiler has it, and rebuild when a switch changes."""

    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or True

    def build_extensions(self) -> None:
        # Only now, so that making an sdist or reading the metadata does not wait for Cython.
        folder = "build/debug" if DEBUG else "build/release"
        translated = cythonize(self.extensions, build_dir=folder, compiler_directives=DIRECTIVES)
        for module, translation in zip(self.extensions, translated, strict=True):
            module.sources = translation.sources
        if OPENMP and self.has_openmp():
            for module in self.extensions:
                module.extra_compile_args.append("-fopenmp")
                module.extra_link_args.append("-fopenmp")
        for module in self.extensions:
            module.depends.append(self.record_settings(module))
        super().build_extensions()

    def record_settings(self, module: Extension) -> str:
        """A file as old as the module's present settings: setuptools compares only dates."""
        commands = self.compiler.compiler_so + self.compiler.linker_so
        settings = " ".join(commands + module.extra_compile_args + module.sources)
        record = Path(self.build_temp, f"{module.name}.settings")
        if not record.exists() or record.read_text() != settings:
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(settings)
        return str(record)

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text("#include <omp.h>\nint main(void) { return omp_get_thread_num(); }")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=["-fopenmp"])
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=["-fopenmp"])
            except (CompileError, LinkError):
                self.warn("this compiler has no OpenMP, so gdfast will use one thread")
                return False
        return True


setup(
    # The extensions are a package of their own, so that a checkout's gdfast/ cannot hide them.
    packages=[*find_packages(include=["gdfast*"]), "_gdfast"],
    package_dir={"_gdfast": "src"},
    package_data={"gdfast": ["py.typed"]},
    include_package_data=False,
    cmdclass={"build_ext": BuildKernels},
    ext_modules=[extension(level, flags) for level, flags in LEVELS.items()]
    + [extension(name, ["-DLANES=2"]) for name in ("cpu", "order")]
    # Unfused, a step rounds just as the caller's own x - alpha * gradient does.
    + [extension("minimize", ["-DLANES=2", "-ffp-contract=off"])],
)
