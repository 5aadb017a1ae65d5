"""Compiles real libraries, and makes small real environments to put them in."""

import struct
import subprocess
import sys
import venv
from pathlib import Path

from elftools.elf.elffile import ELFFile


def library(path, source="", needs=(), *flags, soname=True, rpath=None, runpath=None, version=None):
    """`needs` are the files to link. `version` is given to every symbol that the library defines."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    options = [f"-Wl,-soname,{path.name if soname is True else soname}"] if soname else []
    for tags, folders in (("disable", rpath), ("enable", runpath)):
        if folders is not None:
            options += [f"-Wl,--{tags}-new-dtags", "-Xlinker", "-rpath", "-Xlinker", str(folders)]
    script = path.with_name(path.name + ".map")
    if version:
        script.write_text(f"{version} {{ global: *; }};")
        options += ["-Xlinker", "--version-script", "-Xlinker", script]
    command = ["cc", "-shared", "-fPIC", "-o", path, "-xc", "-", "-xnone", "-Wl,--no-as-needed", *needs]
    subprocess.run([*command, *options, *flags], input=source.encode(), check=True)
    script.unlink(missing_ok=True)
    return path


def remove_needed(path, name):
    """Drops a DT_NEEDED entry and leaves its version needs, as `patchelf --remove-needed` does."""
    with open(path, "r+b") as file:
        dynamic = ELFFile(file).get_section_by_name(".dynamic")
        kept = [tag.entry for tag in dynamic.iter_tags()]
        position = next(i for i, tag in enumerate(dynamic.iter_tags()) if getattr(tag, "needed", "") == name)
        file.seek(dynamic["sh_offset"] + (position + 1) * 16)
        rest = file.read((len(kept) - position - 1) * 16)
        file.seek(dynamic["sh_offset"] + position * 16)
        file.write(rest + struct.pack("<QQ", 0, 0))


def extension_source(name, code="", call=""):
    """A Python extension module that needs no headers: its initializer defines it the modern way."""
    return f"""
    {code}
    static struct {{ long head[5]; const char *name; long rest[7]; }} module = {{ {{1}}, "{name}" }};
    void *PyModuleDef_Init(void *);
    void *PyInit_{name}(void) {{ {call}; return PyModuleDef_Init(&module); }}
    """


class Patient:
    """An empty virtual environment."""

    def __init__(self, prefix):
        venv.create(prefix, symlinks=True)
        self.prefix = Path(prefix)
        self.python = self.prefix / "bin/python"
        self.site = self.prefix / "lib" / "python{}.{}".format(*sys.version_info) / "site-packages"

    def write(self, name, text=""):
        (self.site / name).parent.mkdir(parents=True, exist_ok=True)
        (self.site / name).write_text(text)
        return self.site / name

    def extension(self, module, code="", call="", needs=(), *flags, **options):
        """`module` is such as "pkg/core"."""
        source = extension_source(Path(module).name, code, call)
        return library(self.site / f"{module}.so", source, needs, *flags, soname=False, **options)

    def register(self, name, version, *files, requires=()):
        """Makes files that are there belong to a distribution."""
        folder = f"{name.replace('-', '_')}-{version}.dist-info"
        rows = (f"{file},,{(self.site / file).stat().st_size}\n" for file in files)
        self.write(f"{folder}/RECORD", "".join(rows))
        self.write(f"{folder}/INSTALLER", "pip\n")
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {each}" for each in requires)]
        self.write(f"{folder}/METADATA", "\n".join(lines) + "\n")

    def install(self, name, version, sources, *compiled, requires=()):
        """Writes Python files, given by path, and registers them together with compiled ones that are there."""
        for path, text in sources.items():
            self.write(path, text)
        files = [*sources, *(str(Path(path).relative_to(self.site)) for path in compiled)]
        self.register(name, version, *files, requires=requires)
