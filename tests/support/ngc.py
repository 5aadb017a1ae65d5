"""The parts of an NGC image that bear on forward compatibility, as stand-ins."""

from pathlib import Path

from support.launching import script
from support.native import extension_source, library

OLD_DRIVER = {"STANDIN_GPUS": "Tesla T4:75", "STANDIN_DRIVER": "535.104.05", "STANDIN_CUDA": "12020"}
ENTRYPOINT = "/opt/nvidia/nvidia_entrypoint.sh"
_SET_UP = """#!/bin/sh
echo "== a banner =="
case "$STANDIN_GPUS" in
*GeForce*) export _CUDA_COMPAT_STATUS="CUDA Driver UNAVAILABLE (cuInit(0) returned 804)" ;;
*) export _CUDA_COMPAT_STATUS="CUDA Driver OK" && ln -s lib.real /usr/local/cuda/compat/lib ;;
esac
exec "$@"
"""


def write_ngc_files(root):
    """A module `gpu` for CUDA 13 in /opt/site, a driver for CUDA 13 in compat/lib.real, and the entrypoint."""
    source = Path(__file__).with_name("driver.c").read_text().replace('"STANDIN_CUDA"', '"UNSET"')
    compat = root / "usr/local/cuda/compat/lib.real"
    library(compat / "libcuda.so.580.65.06", source, soname="libcuda.so.1")
    (compat / "libcuda.so.1").symlink_to("libcuda.so.580.65.06")
    runtime = library(root / "opt/site/libcudart.so.13")
    library(root / "opt/site/gpu.so", extension_source("gpu"), [runtime], soname=False, rpath="$ORIGIN")
    script(root / ENTRYPOINT[1:], _SET_UP)
    return root
