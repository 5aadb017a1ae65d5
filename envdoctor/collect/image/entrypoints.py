"""An image's entrypoint and command, and how envdoctor's hook is added to them."""

from __future__ import annotations

import posixpath
from typing import Any, NamedTuple, Sequence

from envdoctor.images.install import HOME

_HOOK = [f"{HOME}/bin/envdoctor", "entrypoint", "--"]


class Start(NamedTuple):
    entrypoint: Sequence[str]
    command: Sequence[str]
    user: str = ""

    @classmethod
    def of(cls, metadata: dict[str, Any]) -> Start:
        config = metadata["Config"] or {}
        return cls(config.get("Entrypoint") or (), config.get("Cmd") or (), config.get("User") or "")

    @property
    def nvidia_script(self) -> str | None:
        """NVIDIA's entrypoint, which turns on the forward-compatibility driver where it is needed."""
        if "-c" in self.entrypoint:  # In shell form, it passes on no command.
            return None
        scripts = (each for each in self.entrypoint if posixpath.basename(each) == "nvidia_entrypoint.sh")
        return next(scripts, None)

    def with_hook(self) -> Start:
        """A copy with the hook first in the entrypoint, or just after NVIDIA's script, which sets up the driver."""
        entrypoint = list(self.entrypoint)
        for position in range(len(entrypoint)):  # A base that we built has the hook already.
            if entrypoint[position : position + len(_HOOK)] == _HOOK:
                del entrypoint[position : position + len(_HOOK)]
        script = self.nvidia_script
        position = entrypoint.index(script) + 1 if script else 0
        # NVIDIA's script starts bash if it has no command. With the hook it always has one, so we add bash.
        default = ["/bin/bash"] if script and position == len(entrypoint) else []
        entrypoint[position:position] = _HOOK
        return self._replace(entrypoint=entrypoint, command=self.command or default)
