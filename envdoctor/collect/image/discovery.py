"""Finds the container engine as the Docker CLI does, and otherwise Podman's."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Any, Mapping, NamedTuple, Sequence

from docker.errors import TLSParameterError
from docker.tls import TLSConfig
from docker.utils import kwargs_from_env

from envdoctor.errors import EnvdoctorError, InputError


class Endpoint(NamedTuple):
    address: str
    origin: str = ""  # The setting that named it.
    tls: TLSConfig | None = None


def usual_sockets(variables: Mapping[str, str]) -> list[str]:
    own = variables.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    return [
        "/var/run/docker.sock",
        f"{own}/docker.sock",
        f"{own}/podman/podman.sock",
        "/run/podman/podman.sock",
    ]


def find_endpoints(variables: Mapping[str, str], sockets: Sequence[str]) -> list[Endpoint]:
    """The endpoint that the user has configured, or else the `sockets` that exist, to try in turn."""
    try:
        chosen = _from_variables(variables) or _from_context(variables)
    except TLSParameterError as error:
        raise InputError(f"the engine's TLS settings are incomplete: {error.msg}") from None
    if chosen:
        return [chosen]
    if variables.get("CONTAINER_HOST"):
        return [Endpoint(variables["CONTAINER_HOST"], "CONTAINER_HOST")]
    found = [Endpoint(f"unix://{path}") for path in sockets if os.path.exists(path)]
    if not found:
        raise EnvdoctorError(
            f"no container engine was found: there is no socket at {', '.join(sockets)}.\n"
            "Start Docker, or Podman with `systemctl --user start podman.socket`, or set DOCKER_HOST."
        )
    return found


def _from_variables(variables: Mapping[str, str]) -> Endpoint | None:
    if not variables.get("DOCKER_HOST"):
        return None
    settings: Any = kwargs_from_env(dict(variables))
    return Endpoint(settings["base_url"], "DOCKER_HOST", settings.get("tls"))


def _from_context(variables: Mapping[str, str]) -> Endpoint | None:
    """The current Docker context's endpoint. The SDK can't be used, as it finds none without a config.json."""
    folder = Path(variables.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"))
    name = variables.get("DOCKER_CONTEXT") or _settings(folder / "config.json").get("currentContext")
    if not name or name == "default":
        return None
    key = hashlib.sha256(os.fsencode(str(name))).hexdigest()
    endpoint = _settings(folder / "contexts/meta" / key / "meta.json").get("Endpoints", {}).get("docker", {})
    if not endpoint.get("Host"):
        raise InputError(f"there is no Docker context named {name!r}. See `docker context ls`.")
    files = {path.name: str(path) for path in folder.glob(f"contexts/tls/{key}/docker/*.pem")}
    client = (files["cert.pem"], files.get("key.pem", "")) if "cert.pem" in files else None
    tls = TLSConfig(client, files.get("ca.pem"), not endpoint.get("SkipTLSVerify")) if files else None
    return Endpoint(endpoint["Host"], f"the Docker context {name}", tls)


def _settings(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"can't read Docker's settings in {path}: {error}") from None
