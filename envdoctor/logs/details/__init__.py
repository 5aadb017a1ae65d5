"""Pulls the library, symbol, operator, SM or version out of a fault's lines, and says what follows."""

from __future__ import annotations

from envdoctor.logs.details.reading import Details


def read_details(fault_id: str, lines: str) -> Details:
    # The readers bring the compatibility tables with them, which a healthy log has no use for.
    if fault_id.startswith("loader."):
        from envdoctor.logs.details.libraries import READERS
    elif fault_id.startswith(("model.", "tensorrt.", "ort.")):
        from envdoctor.logs.details.models import READERS
    elif fault_id.startswith("noise."):
        return Details()
    else:
        from envdoctor.logs.details.platform import READERS
    return READERS[fault_id](lines) if fault_id in READERS else Details()
