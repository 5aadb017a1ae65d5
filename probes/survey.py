"""The probe that reads an environment's files. It imports no backend and loads no library."""

from __future__ import annotations

import os
import re
from functools import partial
from typing import Container, Iterator

from .actions import Action
from .alternatives import find_better_copies
from .binary.elf import Elf
from .inventory.dependencies import absent_dependencies
from .inventory.interpreter import describe_interpreter
from .inventory.modules import extensions_under, find_shadow, locate, locate_import, needs_numpy_1
from .loader.names import DRIVER_LIBRARIES
from .orders import import_orders, lacking_libraries
from .protocol import Probe
from .records import Load, Package, Survey
from .replay import Environment, Replay
from .system import first_group

_PROVIDERS_HOST = "libonnxruntime_providers_shared.so"
_TORCH_LIBRARY = re.compile(r"lib(torch|c10)\w*\.so")


def run(probe: Probe) -> None:
    arguments = probe.arguments
    paths = {name: locate(name) for name in arguments["packages"]}
    probe.record("present", [name for name, path in paths.items() if path])
    read = partial(survey, paths, arguments["borrowers"], arguments["imports"], arguments["files"])
    probe.record("survey", probe.setup(Action("read-environment"), [], read))


def survey(
    paths: dict[str, str | None], borrowers: list[str], imports: list[str], files: list[str]
) -> Survey:
    """Reads the environment. `borrowers` are the packages that may use libraries loaded by another."""
    environment = Environment()
    packages = {}
    for name, path in paths.items():
        if path:
            packages[name] = _complete(name, environment.replay(name, path))
        elif environment.wheels.installing(name):
            packages[name] = environment.blank_record(name, None)
    for name, package in packages.items():
        package["orders"] = import_orders(environment, name, packages, name in borrowers)
    imported = {name: _survey_import(environment, name, paths) for name in imports}
    opened = {path: _survey_file(environment, path) for path in files}

    numpy = locate("numpy")
    importers = [*packages.values(), *filter(None, imported.values())]
    if numpy and any("numpy" in (each["imports"] or ()) for each in importers):
        packages["numpy"] = environment.replay("numpy", numpy).record

    everything = [*packages.values(), *filter(None, imported.values()), *opened.values()]
    loads = [load for package in everything for load in _all_loads(package)]
    used = {link["path"] for load in loads for link in load["links"] if link["path"]}
    used.update(path for package in packages.values() for path in package["kernels"].values())
    for load in loads:
        find_better_copies(environment, load)
    refused = {each["path"] for load in loads for each in load["problems"] if each["path"]}
    wanted = {os.path.basename(each["name"]) for load in loads for each in load["problems"] if each["name"]}
    wheels, libraries = environment.wheels, environment.libraries
    copies = {name: libraries.copies(name) for name in sorted(wanted.union(DRIVER_LIBRARIES))}
    in_wheels = {path for paths in copies.values() for path in paths if path in wheels.libraries}
    return {
        "python": describe_interpreter(wheels),
        "distributions": {
            name: {"version": wheel.version, "installer": wheel.installer}
            for name, wheel in sorted(wheels.by_name.items())
        },
        "overwrites": list(wheels.overwrites(used)),
        "packages": packages,
        "imports": imported,
        "files": opened,
        "libraries": {
            path: libraries.describe(elf, path) for path, elf in environment.seen.items() if path in used
        },
        "owners": {
            path: owner for path in sorted(used | refused | in_wheels) if (owner := libraries.owner(path))
        },
        "copies": copies,
        "deleted": wheels.owners_of_deleted(wanted),
        "configured_folders": libraries.configured_folders,
        "unpredictable": environment.unpredictable,
    }


def _all_loads(package: Package) -> Iterator[Load]:
    yield from package["loads"]
    for order in package["orders"]:
        yield from order["loads"]


def _complete(name: str, replay: Replay) -> Package:
    """The package's record, with the facts that are found in the same way for every package."""
    record, environment = replay.record, replay.environment
    record["shadow"] = find_shadow(name, locate(name, [os.getcwd()]) or replay.path, environment.wheels.sites)
    wheel = environment.wheels.by_name.get(record["distribution"] or "")
    if wheel:
        record["absent_dependencies"] = absent_dependencies(replay.path, wheel, environment.wheels)
    # torch does not require NumPy, and imports it wherever it is installed.
    if name == "torch" or (wheel and "numpy" in wheel.dependencies):
        record["imports"] = [*(record["imports"] or ()), "numpy"]
    numpy = environment.wheels.by_name.get("numpy")
    if numpy and not numpy.version.startswith("1."):
        users = (path for path in replay.numpy_users if path in environment.seen)
        record["numpy_1_only"] = [path for path in users if needs_numpy_1(environment.seen[path])]
    names = " ".join(os.path.basename(link["name"]) for load in record["loads"] for link in load["links"])
    record["cuda"] = record["cuda"] or first_group(r"\blib(?:cudart|cublas)\.so\.(\d+)", names)
    return record


def _survey_import(environment: Environment, module: str, known: Container[str]) -> Package | None:
    name, path = module.partition(".")[0], locate_import(module)
    if path is None:
        return None
    if name in known:  # It is a package of the catalog, which has been surveyed already.
        return {**environment.blank_record(name, path), "imports": [name]}
    return _complete(name, environment.replay(name, path, survey=_load_modules))


def _survey_file(environment: Environment, path: str) -> Package:
    def load(replay: Replay) -> None:
        host = os.path.join(os.path.dirname(path), _PROVIDERS_HOST)
        if os.path.basename(path).startswith("libonnxruntime_providers_") and os.path.exists(host):
            replay.trace.process.dlopen(host, globally=True)  # As ONNX Runtime does for its providers.
        replay.trace.load(path)

    record = _complete("", environment.replay("", path, survey=load))
    torch = locate("torch")
    if torch and lacking_libraries(record):
        packages = {"": record, "torch": environment.replay("torch", torch).record}
        orders = import_orders(environment, "", packages, may_borrow=True, survey=load)
        record["orders"] = [each for each in orders if each["borrowed"]]
    return record


def _load_modules(replay: Replay) -> None:
    """Loads each compiled module on its own, since we don't know which of them the package imports."""
    for path in extensions_under(replay.path):
        trace = replay.trace.fork()
        if _links_torch(trace.process.search.open(path)):
            trace.process = replay.environment.process_after(["torch"]).fork()
        trace.load(path)
        replay.numpy_users.append(path)


def _links_torch(file: object) -> bool:
    """Whether a file is a torch extension, which expects torch to be imported already."""
    return isinstance(file, Elf) and any(map(_TORCH_LIBRARY.fullmatch, file.needed))
