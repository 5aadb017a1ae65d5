"""Builds a recipe, checks the result, and names it only if it passes."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import IO, Callable

from docker.utils import parse_repository_tag, tar

from envdoctor.catalog.drivers import driver_text
from envdoctor.collect.collector import Progress
from envdoctor.collect.image.engine import ContainerEngine, connected, error_in
from envdoctor.collect.image.entrypoints import Start
from envdoctor.collect.options import Options
from envdoctor.collect.sources import take_snapshot
from envdoctor.containers.context import write_context
from envdoctor.containers.recipe import Recipe
from envdoctor.containers.sources import Sources
from envdoctor.diagnosis.report import Report
from envdoctor.errors import EnvdoctorError, InputError
from envdoctor.resolver import Platform
from envdoctor.text import without_terminal_codes

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}


def build_image(
    recipe: Recipe,
    sources: Sources,
    folder: Path | None,
    network: str | None,
    log: Callable[[str], None],
    pulling: Progress,
) -> str:
    """Builds an image without a name, and returns its id. The build context is kept if `folder` is given."""
    if sources.private:
        raise InputError(
            f"{sources.private[0]} needs a password, and the Docker SDK's builder would keep it in the image.\n"
            "Use --dockerfile-only, which writes a Dockerfile that takes it as a BuildKit secret. "
            "Or download the packages first, and name their folder with --find-links."
        )
    with connected() as engine, tempfile.TemporaryDirectory(prefix="envdoctor-") as scratch:
        if recipe.is_recommended:
            _refuse_other_machine(engine, recipe)
            recipe = recipe._replace(start=Start.of(engine.image(recipe.base, True, pulling)))
        context = folder or Path(scratch)
        write_context(context, recipe, sources)
        # The SDK's own archive would be a named file, which it leaves behind when it is interrupted.
        with tempfile.TemporaryFile() as archive:
            tar(context, fileobj=archive)
            return _build(engine, archive, network, log)


def check_and_tag(options: Options, tag: str, platform: Platform, progress: Progress) -> Report:
    """Checks the new image, and tags it if it passes.

    `options` name the image and the hardware that the user gave. The pins were chosen for `platform`.
    """
    report = Report.of(take_snapshot(options, progress))
    if platform.gpus and not report.context.hardware.gpus:  # This machine has them, and the engine does not.
        here = Options(
            gpus=[f"sm_{gpu.sm}" for gpu in platform.gpus], driver=driver_text(platform.driver) or None
        )
        report = Report.of({**report.snapshot, "criteria": here.criteria})
    if report.passed:
        with connected() as engine:
            engine.api.tag(options.image, *parse_repository_tag(tag), force=True)
    return report


def _refuse_other_machine(engine: ContainerEngine, recipe: Recipe) -> None:
    architecture, wanted = engine.api.version()["Arch"], recipe.request.platform.machine
    if _MACHINES.get(architecture) != wanted:
        raise InputError(
            f"the image is for {wanted}, and the engine runs on {architecture}. "
            "Choose with --machine, or use --dockerfile-only and build elsewhere."
        )


def _build(
    engine: ContainerEngine, context: IO[bytes], network: str | None, log: Callable[[str], None]
) -> str:
    image, pending = "", ""
    for event in engine.api.build(
        fileobj=context, custom_context=True, rm=True, forcerm=True, network_mode=network, decode=True
    ):
        *lines, pending = (pending + without_terminal_codes(event.get("stream", ""))).split("\n")
        for line in filter(str.strip, lines):
            log(line.rstrip().rpartition("\r")[2])
        if failure := error_in(event):
            raise EnvdoctorError(f"the build failed, for the reason above: {failure}")
        image = event.get("aux", {}).get("ID", image)
    if not image:
        raise EnvdoctorError("the engine ended the build without naming an image")
    return image
