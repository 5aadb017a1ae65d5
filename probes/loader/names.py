"""Names that the loader simulation and the rules share."""

# These come with the driver, so another machine may have them. The simulation goes on if they are missing.
DRIVER_LIBRARIES = ("libcuda.so.1", "libnvidia-ml.so.1")
