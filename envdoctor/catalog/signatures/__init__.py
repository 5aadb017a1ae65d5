"""Every message that `explain` knows."""

from envdoctor.catalog.signatures import (
    container,
    driver,
    harmless,
    host,
    loader,
    model,
    packages,
    runtime,
    tensorrt,
    toolkit,
)
from envdoctor.catalog.signatures.signature import Role, Signature

__all__ = ["SIGNATURES", "Role", "Signature"]

SIGNATURES = tuple(
    signature
    for group in (packages, loader, container, driver, toolkit, model, tensorrt, runtime, host, harmless)
    for signature in group.SIGNATURES
)
