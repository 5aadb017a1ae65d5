import pytest
from support.native import library


@pytest.fixture
def env(patient):
    """An environment with a small library that the known table has, so that what requires it is imported."""
    patient.install(
        "polygraphy", "1.0", {"polygraphy/__init__.py": "present = 1\nclass Shape: pass\ndef make(a): pass\n"}
    )
    return patient


@pytest.fixture
def unloadable(patient, tmp_path):
    """Compiles a module that needs a library which is nowhere."""

    def compile_module(module, soname="libgone.so.1"):
        return patient.extension(module, needs=[library(tmp_path / "elsewhere" / soname)])

    return compile_module
