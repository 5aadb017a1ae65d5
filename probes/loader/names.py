"""Names that the loader simulation and the rules share."""

import re

# These come with the driver, so another machine may have them. The simulation goes on if they are missing.
DRIVER_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1", "libnvcuvid.so.1", "libnvidia-encode.so.1")
_TORCH_LIBRARY = re.compile(r"lib(torch|c10)(_(cpu|cuda|python)\w*)?\.so")


def is_from_torch(library: str) -> bool:
    return bool(_TORCH_LIBRARY.fullmatch(library))
