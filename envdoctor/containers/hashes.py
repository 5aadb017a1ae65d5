"""Requirements with hashes. pip needs hashes for all packages or none, so they are used as written, or refused."""

from __future__ import annotations

import re
from typing import Sequence

from envdoctor.errors import InputError
from envdoctor.phrases import listed
from envdoctor.requirement import Requirement, specifier_set
from envdoctor.resolver import Plan

_ADVICE = "or remove all hashes to let envdoctor choose the pins"


def locked_requirements(wanted: Sequence[Requirement], plan: Plan) -> list[Requirement]:
    """What to install in place of the plan's pins."""
    unhashed = [each.name for each in wanted if not each.hashes]
    if unhashed:
        raise InputError(
            f"the requirements use --hash, so pip needs one for {listed(unhashed)} too. Add it, {_ADVICE}."
        )
    missing = missing_pins(wanted, plan)
    if missing:
        raise InputError(
            f"this hardware needs {' '.join(missing)}, for which the requirements have no --hash. "
            f"Lock them again with these pins, {_ADVICE}."
        )
    # With an extra such as jax[cuda12], pip stops if the lock lacks the CUDA parts.
    extras = {pin.name: pin.extras for pin in map(Requirement.parse, plan.pins)}
    return [each._replace(extras=extras.get(each.name) or each.extras) for each in wanted]


def missing_pins(wanted: Sequence[Requirement], plan: Plan) -> list[str]:
    """The pins of the plan that the requirements do not already have."""
    versions = {
        each.name: exact[1] for each in wanted if (exact := re.fullmatch(r"==([^=,*]+)", each.specifier))
    }

    def is_locked(pin: Requirement) -> bool:
        version = versions.get(pin.name)
        if version is None or version.endswith("+cpu"):
            return False
        # The plan takes the newest of NVIDIA's wheels. Older ones may work too, and the image's check tells.
        is_nvidia_wheel = pin.name.startswith("nvidia-")
        return is_nvidia_wheel or specifier_set(pin.specifier).contains(version, prereleases=True)

    return [pin for pin in plan.pins if not is_locked(Requirement.parse(pin))]
