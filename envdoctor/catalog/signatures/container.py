"""Messages of the container runtime."""

from envdoctor.catalog.signatures.signature import Role, Signature

SIGNATURES = (
    Signature(
        "container.requirement",
        """
        unsatisfied condition: cuda
        requirement error: unsatisfied condition
        """,
    ),
    Signature(
        "container.no-gpu-runtime",
        """
        could not select device driver
        unknown or invalid runtime name: nvidia
        Unknown runtime specified nvidia
        nvidia-container-runtime * executable file not found
        nvidia-container-runtime * no such file or directory
        unresolvable CDI devices
        Insufficient nvidia.com/gpu
        failed to discover GPU vendor from CDI
        inject NVIDIA hook * no such file
        no runtime for "nvidia" is configured
        RuntimeClass "nvidia" not found
        nvidia-docker: command not found
        nvidia-container-toolkit * not found
        nvidia-container-runtime-hook * not found
        nvidia-container-cli * executable file not found
        invoking the NVIDIA Container Runtime Hook directly
        Could not find any nv files on this host
        volume driver nvidia-docker * not found
        error looking up volume plugin nvidia-docker
        unknown flag: --gpus
        """,
    ),
    Signature(
        "container.no-gpu-runtime",
        """
        nvidia-container-cli: * error
        unknown driver capability
        nvidia-persistenced/socket: no such file
        nvidia-container-runtime did not terminate successfully
        """,
        Role.SYMPTOM,
    ),
)
