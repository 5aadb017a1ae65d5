"""Builds a recipe, checks the result, and names it only if it passes."""

from __future__ import annotations

import re
import tempfile
from pathlib import Path
from typing import IO, Callable, Sequence

from docker.utils import parse_repository_tag, tar

from envdoctor.api import ask, check
from envdoctor.compat.drivers import driver_text
from envdoctor.containers.context import write_context
from envdoctor.containers.engine import Engine, connected, error_in
from envdoctor.containers.entrypoints import Start
from envdoctor.containers.recipe import Recipe
from envdoctor.containers.sources import Sources
from envdoctor.errors import EnvdoctorError, InputError
from envdoctor.render.progress import LiveProgress
from envdoctor.report import Report
from envdoctor.resolver import Platform

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_COLOUR = re.compile(r"\x1b\[[\d;]*m")  # The builder marks standard error in red.


def build_image(
    recipe: Recipe, sources: Sources, folder: Path | None, network: str | None, log: Callable[[str], None]
) -> str:
    """The id of a new image without a name. The context is kept if it has a `folder`."""
    if sources.private:
        raise InputError(
            f"{sources.private[0]} needs a password, and the Docker SDK's builder would keep it in the image.\n"
            "Use --dockerfile-only, which writes a Dockerfile that takes it as a BuildKit secret. "
            "Or download the packages first, and name their folder with --find-links."
        )
    with connected() as engine, tempfile.TemporaryDirectory(prefix="envdoctor-") as scratch:
        if recipe.is_recommended:
            _refuse_other_machine(engine, recipe)
            with LiveProgress() as progress:
                recipe = recipe._replace(start=Start.of(engine.image(recipe.base, True, progress)))
        context = folder or Path(scratch)
        write_context(context, recipe, sources)
        # The SDK's own archive would be a named file, which it leaves behind when it is interrupted.
        with tempfile.TemporaryFile() as archive:
            tar(context, fileobj=archive)
            return _build(engine, archive, network, log)


def check_and_tag(
    image: str, tag: str, gpus: Sequence[str], driver: str | None, platform: Platform
) -> Report:
    """`gpus` and `driver` are what the user gave, and `platform` is what the pins were chosen for."""
    with LiveProgress() as progress:
        report = check(image=image, gpus=gpus, driver=driver, progress=progress)
    if platform.gpus and not report.case.hardware.gpus:  # This machine has them, and the engine does not.
        found = ask(
            gpus=[f"sm_{gpu.sm}" for gpu in platform.gpus], driver=driver_text(platform.driver) or None
        )
        report = Report(report.snapshot, found)
    if report.passed:
        with connected() as engine:
            engine.api.tag(image, *parse_repository_tag(tag), force=True)
    return report


def _refuse_other_machine(engine: Engine, recipe: Recipe) -> None:
    architecture, wanted = engine.api.version()["Arch"], recipe.request.platform.machine
    if _MACHINES.get(architecture) != wanted:
        raise InputError(
            f"the image is for {wanted}, and the engine runs on {architecture}. "
            "Choose with --machine, or use --dockerfile-only and build elsewhere."
        )


def _build(engine: Engine, context: IO[bytes], network: str | None, log: Callable[[str], None]) -> str:
    image, pending = "", ""
    for event in engine.api.build(
        fileobj=context, custom_context=True, rm=True, forcerm=True, network_mode=network, decode=True
    ):
        *lines, pending = (pending + _COLOUR.sub("", event.get("stream", ""))).split("\n")
        for line in filter(str.strip, lines):
            log(line.rstrip().rpartition("\r")[2])
        if failure := error_in(event):
            raise EnvdoctorError(f"the build failed, for the reason above: {failure}")
        image = event.get("aux", {}).get("ID", image)
    if not image:
        raise EnvdoctorError("the engine ended the build without naming an image")
    return image
