"""Faults between a process and the GPU: the container runtime and the driver."""

from envdoctor.catalog.faults.entry import Cause, Fault, Trait
from envdoctor.findings import Fix

FAULTS = (
    Fault(
        "container.requirement",
        "The image refuses this driver",
        "The image's NVIDIA_REQUIRE_CUDA asks for a newer driver than the host has, so the container does not start.",
        Fix("Upgrade the host's driver, or use an image for an older CUDA.", "envdoctor image recommend"),
        Fix("Within one CUDA major, most programs run anyway: pass -e NVIDIA_DISABLE_REQUIRE=true."),
        rank=170,
    ),
    Fault(
        "container.no-gpu-runtime",
        "The container engine cannot give a GPU to a container",
        "The NVIDIA Container Toolkit is not installed on the host, or the engine has not been configured to use it.",
        Fix(
            "Install nvidia-container-toolkit on the host, then register it.",
            "sudo nvidia-ctk runtime configure --runtime=docker && sudo systemctl restart docker",
        ),
        Fix(
            "For Podman and other CDI engines, describe the devices.",
            "sudo nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml",
        ),
        rank=180,
    ),
    Fault(
        "driver.stub-library",
        "The toolkit's stub is loaded in place of the driver",
        "The libcuda.so in a `stubs` folder is only for linking. Every call to it fails with error 34.",
        Fix("Remove the stubs folder from LD_LIBRARY_PATH, and any libcuda.so.1 link to the stub."),
        rank=190,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "driver.version-mismatch",
        "The driver's libraries and its kernel module are of different versions",
        "Both parts of the driver must be from one release. CUDA reports this as error 803, and NVML as a "
        "version mismatch.",
        Cause(
            "The driver was upgraded, but the old kernel module is still loaded.",
            "nvidia-smi fails on the host too.",
        ),
        Cause("The image contains its own libcuda.", "nvidia-smi works on the host."),
        Fix("Reboot, so that the upgraded kernel module is loaded."),
        Fix("In a container, remove the image's own libcuda and its compat folder from the search path."),
        rank=200,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "driver.forward-compat",
        "A newer libcuda is used on a GPU that does not allow it",
        "The loaded libcuda is newer than the kernel module. That works on data center GPUs only; others "
        "give error 804.",
        Cause(
            "An image's cuda-compat libraries are used on a GeForce.",
            "`ldconfig -p` lists libcuda in a compat folder.",
            ("driver.forward-compat", "driver.too-old"),
        ),
        Cause(
            "The driver was upgraded, but the old kernel module is still loaded.",
            "nvidia-smi reports a version mismatch.",
            ("driver.version-mismatch",),
        ),
        Fix("Upgrade the host's driver, or remove the cuda-compat package from the image."),
        Fix("If the driver has just been upgraded, reboot."),
        rank=210,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "driver.no-permission",
        "This user may not open the GPU",
        "The driver is there, but the /dev/nvidia* files or the container's device rules deny access.",
        Fix("Join the group of the device files, often video, and log in again.", "ls -l /dev/nvidia*"),
        Fix("If a running container lost its GPU after a systemd reload, restart the container."),
        rank=220,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "driver.missing",
        "No NVIDIA driver is available",
        "libcuda.so.1 and the kernel module come with the driver. No wheel or toolkit supplies them.",
        Cause("The container was started without the GPU.", "nvidia-smi works on the host and not inside."),
        Cause(
            "The kernel module is not loaded, as after a kernel upgrade or under Secure Boot.",
            "/proc/driver/nvidia/version is missing on the host.",
        ),
        Cause("The machine has no NVIDIA GPU.", "`lspci -d 10de:` prints nothing."),
        Fix("Install the NVIDIA driver on the host, or start the container with --gpus all."),
        rank=230,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "driver.too-old",
        "The driver is too old for this CUDA runtime",
        "CUDA 11 needs driver 450, CUDA 12 needs 525 and CUDA 13 needs 580. The runtime gives the same error "
        "35 when it finds no driver at all.",
        Cause(
            "The driver is older than the runtime.",
            "nvidia-smi shows a lower CUDA major than the package was built for.",
            ("driver.too-old",),
        ),
        Cause(
            "There is no driver, as in a container started without --gpus.",
            "nvidia-smi is missing or fails.",
            ("driver.missing",),
        ),
        Cause(
            "The toolkit's stub libcuda is loaded.",
            "LD_LIBRARY_PATH has a stubs folder.",
            ("driver.stub-library",),
        ),
        Fix("Upgrade the driver, or install builds for the CUDA version that nvidia-smi shows."),
        rank=240,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "driver.hidden-devices",
        "The GPU that is asked for is hidden, or is not there",
        "CUDA_VISIBLE_DEVICES set to nothing, to -1 or to an index that the machine does not have leaves "
        "CUDA with no device. The visible ones are renumbered from 0, so with one of them there is no "
        "cuda:1.",
        Fix("Unset the variable, or name GPUs that `nvidia-smi -L` lists.", "unset CUDA_VISIBLE_DEVICES"),
        rank=250,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "driver.no-device",
        "CUDA finds no GPU",
        "CUDA found no device that this process can use (error 100).",
        Cause(
            "The driver is not loaded, or the container has no GPU.",
            "nvidia-smi is missing or fails.",
            ("driver.missing",),
        ),
        Cause(
            "CUDA_VISIBLE_DEVICES hides every GPU.",
            "nvidia-smi lists one, and the variable is set.",
            ("driver.hidden-devices",),
        ),
        Cause("The user may not open the device.", "It works as root.", ("driver.no-permission",)),
        Cause(
            "The framework is a CPU build.",
            "nvidia-smi lists one, and torch.version.cuda is None.",
            ("python.cpu-only-build",),
        ),
        Cause(
            "The driver is too old for the build, or can't start.",
            "nvidia-smi lists one, and an earlier warning has CUDA's error.",
            ("driver.too-old", "driver.not-ready", "driver.forward-compat", "driver.version-mismatch"),
        ),
        Cause("The job was given no GPU.", "nvidia-smi says: No devices were found.", ("driver.no-device",)),
        Fix("See whether the driver lists a GPU from where the job runs.", "nvidia-smi -L"),
        rank=260,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "driver.not-ready",
        "The driver is installed but cannot start CUDA",
        "The driver answers, yet the GPU is not in a state to run anything.",
        Cause("The fabric manager is not running.", "The error is 802, system not yet initialized."),
        Cause(
            "nvidia_uvm is stuck, as after a suspend.",
            "The error is 999, unknown error, while nvidia-smi works.",
        ),
        Cause("Another process holds the GPU in exclusive mode.", "The error is 46, busy or unavailable."),
        Fix(
            "On an NVSwitch machine, start the fabric manager of the driver's version.",
            "sudo systemctl start nvidia-fabricmanager",
        ),
        Fix(
            "Stop what uses the GPU and reload the memory module, or reboot.",
            "sudo rmmod nvidia_uvm && sudo modprobe nvidia_uvm",
        ),
        rank=270,
        traits=Trait.DRIVER_FAULT,
    ),
    Fault(
        "gpu.hardware-fault",
        "The GPU reported a hardware fault",
        "The GPU has fallen off the bus, or its memory or NVLink had an error that could not be corrected. "
        "The software is not the cause.",
        Fix(
            "Read the kernel's Xid messages, then reboot. If it comes back, take the GPU out of service.",
            "sudo dmesg | grep -i xid",
        ),
        rank=280,
        traits=Trait.FROM_GPU,
    ),
    Fault(
        "driver.ptx-too-new",
        "The driver cannot compile PTX from a newer toolkit",
        "Compiled kernels run on an older driver of the same CUDA major, but PTX does not (error 222). PTX "
        "is used when a build has no kernels for this GPU, or generates them as it runs.",
        Fix("Upgrade the driver, or use a toolkit no newer than the CUDA version that nvidia-smi shows."),
        Fix("Compile for this GPU's own architecture, so that no PTX is needed."),
        rank=290,
        traits=Trait.DRIVER_FAULT,
    ),
)
