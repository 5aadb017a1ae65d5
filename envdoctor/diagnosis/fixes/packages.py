"""Fixes for Python modules and names that are absent."""

from __future__ import annotations

from typing import Sequence

from envdoctor.catalog.stack import MODULE_OWNERS, REMOVED_FROM_PYTHON
from envdoctor.diagnosis.context import Component, Context
from envdoctor.findings import Fix


def install_module(context: Context, module: str) -> Fix:
    """There is a command only for a module that we know. Anyone may own a package that has its name."""
    requirement = MODULE_OWNERS.get(module.partition(".")[0])
    if module in REMOVED_FROM_PYTHON:
        return Fix(f"Python {REMOVED_FROM_PYTHON[module]} removed it: use an older Python, or newer code.")
    if not requirement:
        return Fix(f"Install the package that provides {module}.")
    return Fix("Install it.", context.installer.install(requirement))


def lacks_name(
    context: Context, who: str, name: str, provider: str, users: Sequence[str] = ()
) -> tuple[str, list[Fix]]:
    """The summary and the fixes for a name that a distribution lacks. `users` is empty for the job's own code."""
    declared, installer = context.declared, context.installer
    summary = f"{who} needs `{name}`, which {declared.title(provider)} lacks"
    fixes = [Fix(f"Install a release of {provider} that has it.")]
    for user in filter(context.survey["distributions"].__contains__, users):
        version = context.survey["distributions"][user]["version"].partition("+")[0]
        upgrade = Fix(
            f"Move to a release of {user} that is made for this {provider}.",
            installer.change(user, f">{version}"),
        )
        accepted = [
            Fix(f"Install a {provider} that it accepts.", installer.change(provider, each.specifier))
            for each in declared.unmet(user, [provider])
        ]
        fixes = accepted or [upgrade, *fixes]
    return summary, fixes


def pinned(context: Context, components: list[Component]) -> list[str]:
    """Pins of the installed versions, which make the installer respect what those versions require."""
    installed = context.survey["distributions"]
    names = (each.distribution for each in components)
    return [f"{name}=={installed[name]['version']}" for name in names if name in installed]
