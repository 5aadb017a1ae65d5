"""Messages of the driver."""

from envdoctor.catalog.signatures.loader import DRIVER_LIBRARY
from envdoctor.catalog.signatures.signature import Role, Signature

SIGNATURES = (
    Signature(
        "driver.stub-library",
        """
        cudaErrorStubLibrary
        CUDA_ERROR_STUB_LIBRARY
        driver is a stub library
        stub version of the * library
        you should always run with libnvidia-ml.so that is installed
        """,
    ),
    Signature(
        "driver.version-mismatch",
        """
        cudaErrorSystemDriverMismatch
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH
        unsupported display driver / cuda driver combination
        Driver/library version mismatch
        NVML_ERROR_LIB_RM_VERSION_MISMATCH
        NVMLError_LibRmVersionMismatch
        RM has detected an NVML/RM version mismatch
        kernel version * does not match DSO version
        NVRM: API mismatch
        NVIDIA kernel module has version * but
        CUDA driver and NVML * mismatch
        """,
    ),
    Signature(
        "driver.forward-compat",
        """
        cudaErrorCompatNotSupportedOnDevice
        CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE
        forward compatibility was attempted on non supported HW
        """,
        ambiguous=True,
    ),
    Signature(
        "driver.no-permission",
        """
        initialize NVML: Insufficient Permissions
        NVMLError_NoPermission
        nvml error: insufficient permissions
        /dev/nvidia * Permission denied
        initialize NVML: Unknown Error
        GPU access blocked by the operating system
        """,
    ),
    Signature(
        "driver.missing",
        """
        Found no NVIDIA driver
        couldn't communicate with the NVIDIA driver
        NVIDIA Driver was not detected
        Driver Not Loaded
        driver error: failed to process request
        NVML_ERROR_DRIVER_NOT_LOADED
        NVML Shared Library Not Found
        NVIDIA-SMI couldn't find libnvidia-ml.so
        CUDA driver library cannot be found
        libcuda.so cannot found
        WSL environment detected but no adapters were found
        Module nvidia not found
        could not insert 'nvidia
        NVMLError_DriverNotLoaded
        NVMLError_LibraryNotFound
        NVML_ERROR_LIBRARY_NOT_FOUND
        Failed to load CUDA driver
        Failed to load the NVIDIA kernel module
        libcuda could not be loaded
        Failed to open libcuda
        Cannot load libcuda.so
        Cannot load nvcuda.dll
        Unable to load the 'nvidia-drm' kernel module
        """,
    ),
    Signature(
        "driver.missing",
        """
        cannot open shared object file
        Could not load dynamic library
        Could not find module
        load library failed
        .so * => not found
        """,
        where=DRIVER_LIBRARY,
    ),
    Signature(
        "driver.missing",
        """
        kernel driver does not appear to be running on this host
        failed call to cuInit: UNKNOWN ERROR (303)
        cuInit * Unknown CUDA error 303
        was unable to find libcuda.so DSO
        /proc/driver/nvidia/version does not exist
        nvidia-smi: command not found
        nvidia-smi: not found
        nvidia-smi * executable file not found
        No such file or directory: 'nvidia-smi'
        """,
        Role.FALLBACK,
    ),
    Signature(
        "driver.too-old",
        """
        NVIDIA driver on your system is too old
        built for NVIDIA Driver Release * compatibility mode is UNAVAILABLE
        compatibility mode is UNAVAILABLE
        cudaErrorCallRequiresNewerDriver
        API call is not supported in the installed CUDA driver
        minimum required Nvidia driver
        Driver does not support the required nvenc API version
        NVML_ERROR_FUNCTION_NOT_FOUND
        NVMLError_FunctionNotFound
        require CUDA driver version
        """,
    ),
    Signature(
        "driver.too-old",
        """
        cudaErrorInsufficientDriver
        CUDA_ERROR_INSUFFICIENT_DRIVER
        driver version is insufficient for CUDA runtime
        Error Insufficient Driver
        Insufficient driver:
        Insufficient CUDA driver
        """,
        ambiguous=True,
    ),
    Signature(
        "driver.hidden-devices",
        """
        cudaErrorInvalidDevice
        invalid device ordinal
        CUDA_ERROR_INVALID_DEVICE
        Invalid device id$
        Invalid device number * must be in the range
        GPU device may be out of range
        Couldn't find GPU with UUID
        Duplicate GPU detected
        device >= 0 && device < num_gpus
        You requested gpu * But your machine only has
        visible_device_list * invalid GPU id
        nvidia-container-cli: device error * unknown device
        CUDA_VISIBLE_DEVICES is set to an empty string
        CUDA_VISIBLE_DEVICES is set to -1
        Attempting to deserialize object on CUDA device * device_count
        """,
    ),
    Signature(
        "driver.no-device",
        """
        cudaErrorNoDevice
        CUDA_ERROR_NO_DEVICE
        no CUDA-capable device is detected
        No CUDA GPUs are available
        No devices were found
        """,
        Role.FALLBACK,
        ambiguous=True,
    ),
    Signature(
        "driver.no-device",
        """
        deserialize object on a CUDA device but torch.cuda.is_available() is False
        ProcessGroupNCCL is only supported with GPUs, no GPUs found
        No supported gpu backend found
        Torch is not able to use GPU
        No visible GPU devices
        No visible GPU is found
        No NVIDIA GPU detected
        CUDA backend failed to initialize
        no supported devices found for platform CUDA
        Invalid CUDA * device= * requested
        No GPU/TPU found, falling back to CPU
        no platforms that are instances of gpu are present
        CUDA driver failed to init because it didn't find any device
        Cannot access accelerator device when none is available
        No GPU is available
        active drivers ([]). There should only be one
        Cannot assign a device for operation * GPU * available devices are
        Backend 'cuda' is not in the list of known backends
        cannot find any torch accelerator
        """,
        Role.SYMPTOM,
        ambiguous=True,
    ),
    Signature(
        "driver.no-device",
        """
        CUDA is not available
        Cuda is not availabel
        CUDA unavailable
        No GPU found
        no GPUs found
        No GPU available
        Unable to initialize backend 'cuda'
        Unknown backend cuda
        Unknown backend gpu
        """,
        Role.SYMPTOM,
        where=r"(?:Error|Exception): ",
        ambiguous=True,
    ),
    Signature(
        "driver.not-ready",
        """
        cudaErrorSystemNotReady
        CUDA_ERROR_SYSTEM_NOT_READY
        system not yet initialized
        cudaErrorDevicesUnavailable
        CUDA_ERROR_DEVICE_UNAVAILABLE
        CUDA-capable * busy or unavailable
        exclusive-thread device already in use
        doesn't have valid Grid license
        CUDA_ERROR_DEVICE_NOT_LICENSED
        MPS client failed to connect
        MPS server is not ready
        CUDA_ERROR_MPS_CONNECTION_FAILED
        cuInit * CUDA_ERROR_UNKNOWN
        CUDA unknown error
        cudaGetDeviceCount * unknown error
        """,
        ambiguous=True,
    ),
    Signature(
        "driver.not-ready",
        """
        cudaErrorUnknown
        CUDA_ERROR_UNKNOWN
        CUDA error: unknown error
        cuInit * CUDA_ERROR_NOT_INITIALIZED
        CUDA driver initialization failed
        CUDA initialization failure
        cuInit failed: unknown error
        startup failure in cuda runtime
        CUDA runtime implicit initialization on * failed
        cudaGetDevice() failed
        cuda runtime error * unknown error
        THCudaCheck FAIL * unknown error
        failed initializing StreamExecutor for CUDA device
        cudaErrorOperatingSystem
        OS call failed or operation not supported on this OS
        """,
        Role.SYMPTOM,
        ambiguous=True,
    ),
    Signature(
        "gpu.hardware-fault",
        """
        cudaErrorECCUncorrectable
        CUDA_ERROR_ECC_UNCORRECTABLE
        uncorrectable ECC error
        uncorrectable NVLink error
        GPU has fallen off the bus
        GPU is lost
        GPU_IN_FULLCHIP_RESET
        GPU requires reset
        RmInitAdapter failed
        Xid * GSP
        peer GPU memory over nvlink or a hardware error
        cudaErrorNvlinkUncorrectable
        NVML_ERROR_GPU_IS_LOST
        NVMLError_GpuIsLost
        Xid * Double Bit ECC
        Xid * Uncontained
        Unable to determine the device handle for
        """,
    ),
    Signature(
        "driver.ptx-too-new",
        """
        cudaErrorUnsupportedPtxVersion
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION
        PTX was compiled with an unsupported toolchain
        Unsupported .version * current version is
        is not compatible with driver version
        """,
    ),
)
