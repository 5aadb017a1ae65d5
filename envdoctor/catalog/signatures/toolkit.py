"""Messages about GPU architectures, compilers and cuDNN's version."""

from envdoctor.catalog.signatures.signature import Role, Signature

SIGNATURES = (
    Signature(
        "arch.unsupported-by-toolkit",
        """
        Unsupported gpu architecture
        invalid value for --gpu-architecture
        is not defined for option 'gpu-name'
        is not defined for option 'gpu-architecture'
        Unknown CUDA arch
        Unknown CUDA Architecture Name
        PTX .version * does not support .target
        ptxas does not support CC
        ptxas too old
        SM version specified by .target is higher than default
        requires .target sm * or higher
        not supported on .target 'sm
        Unsupported CUDA architecture
        CUDA_ARCHITECTURES * not supported
        ptxas * cannot be compiled to future architecture
        Loaded PTX assembler is too old
        Unrecognized GPU arch
        Cannot select: intrinsic %llvm.nvvm
        """,
    ),
    Signature("arch.unsupported-by-toolkit", "is not a recognized processor", Role.SYMPTOM, where=r"sm_\d"),
    Signature(
        "arch.no-kernel-image",
        """
        cudaErrorNoKernelImageForDevice
        cudaErrorInvalidDeviceFunction
        cudaErrorInvalidKernelImage
        CUDA_ERROR_NO_BINARY_FOR_GPU
        no kernel image is available
        kernel image is invalid
        invalid device function
        is not compatible with the current PyTorch installation
        PyTorch no longer supports this GPU
        Minimum and Maximum cuda capability supported by this version
        minimum required Cuda capability is
        has no device code compatible with CUDA arch
        CUBLAS_STATUS_ARCH_MISMATCH
        CUDNN_STATUS * ARCH_MISMATCH
        is too old to be supported by the triton GPU compiler
        not yet supported in this version of the container
        FlashAttention only supports Ampere GPUs or newer
        was built for sm * but
        does not include kernels for this GPU
        This program was not compiled for SM
        compiled for a different GPU
        cuDNN version is not compatible with devices with SM
        CUDA GPU is too old
        no kernel found to launch
        tensor ops are not available in sm
        """,
    ),
    Signature(
        "arch.no-kernel-image",
        """
        Could not find the corresponding function
        CUDA error: named symbol not found
        CUDA_ERROR_INVALID_IMAGE
        """,
        Role.SYMPTOM,
    ),
    Signature(
        "arch.jit-only", "not built with CUDA kernel binaries compatible with compute capability", Role.HINT
    ),
    Signature(
        "driver.ptx-too-new",
        """
        cudaErrorInvalidPtx
        CUDA_ERROR_INVALID_PTX
        a PTX JIT compilation failed
        Failed to load PTX text as a module
        """,
        Role.SYMPTOM,
    ),
    Signature(
        "toolkit.not-found",
        """
        No CMAKE_CUDA_COMPILER could be found
        CUDA compiler identification is unknown
        Specify CUDA_TOOLKIT_ROOT_DIR
        CMAKE_CUDA_COMPILER not set
        CUDA_TOOLKIT_ROOT_DIR not found
        CUDA_HOME environment variable is not set
        CUDA_HOME does not exist
        CUDA_PATH * is not set
        Could not find nvcc
        Failed to find nvcc
        nvcc was not found
        nvcc not found
        nvcc: command not found
        nvcc: No such file or directory
        No such file or directory * nvcc'
        nvcc binary could not be located
        nvcc' is not recognized as
        CUDA Toolkit not found
        No CUDA toolset found
        Cannot find CUDA, USE_CUDA
        Cannot find cuda path
        cannot find the CUDA libraries
        libdevice not found
        Can't find libdevice directory
        Couldn't find a suitable version of ptxas
        Failed to launch ptxas
        Cannot find ptxas
        nvrtc: error: failed to load builtins
        No PTX compilation provider is available
        libNVVM cannot be found
        Failed to auto-detect CUDA root directory
        Failed to find CUDA headers
        Failed to find C compiler
        Could not find any cudnn.h
        cicc: not found
        cicc: command not found
        nvcc' failed: No such file
        unable to execute * nvcc
        Cannot find CUDA headers
        cudadevrt is not found
        Failed to get the CUDA toolkit path
        CUDA toolkit installation may be corrupt
        CMAKE_CUDA_COMPILER * is not a full path
        Could not find CUDAToolkit
        Caffe2: CUDA cannot be found
        Unable to find cudart library
        No working C++ compiler found
        Python.h: No such file or directory
        cannot execute 'cc1plus
        error trying to exec 'cc1plus
        Cannot find compiler 'cl.exe
        """,
    ),
    Signature(
        "toolkit.not-found",
        """
        fatal error * No such file or directory
        fatal error * file not found
        Cannot open include file
        cannot open source file
        """,
        where=r"\b(?:cuda\w*|cudnn\w*|cublas\w*|cusparse|cusolver\w*|curand\w*|cufft|nvrtc|nccl|Nv\w+|host_\w+)\.h(?:pp)?\b|nv/target",
    ),
    Signature(
        "toolkit.not-found",
        """
        ld * cannot find
        Could NOT find
        """,
        where=r"(?:-l|NOT find )(?:cu(?:da|dnn|blas|fft|rand|sparse|solver)|nv(?:rtc|infer|onnx)|TensorRT)",
    ),
    Signature(
        "toolkit.not-found",
        """
        CUDA * LIBRARY
        CUDNN * LIBRARY
        CUDNN_INCLUDE
        TENSORRT * LIBRARY
        """,
        where=r"^\W*(?:CUDA|CUDNN|TENSORRT)_\w+(?: \(ADVANCED\))?\s*$|(?:CUDA|CUDNN)\w*-NOTFOUND",
    ),
    Signature(
        "toolkit.not-found",
        """
        No CUDA runtime is found
        Couldn't invoke ptxas
        Couldn't get ptxas version
        """,
        Role.HINT,
    ),
    Signature(
        "toolkit.version-mismatch",
        """
        detected CUDA version * mismatches the version
        Installed CUDA version * does not match the version torch was compiled with * unable
        version of Cuda that does not match the version used to compile
        unsupported GNU version
        unsupported clang version
        unsupported Microsoft Visual Studio version
        is greater than the maximum required version by CUDA
        CUDA compiler and CUDA toolkit headers are incompatible
        Found two conflicting CUDA installs
        cudafe1.stub.c * error
        nvlink fatal * newer than toolkit
        nvcc fatal * Unknown option
        nvcc fatal * is not defined for option 'std'
        parameter packs not expanded with
        is only supported on CUDA * and above
        Outdated * installation found
        error: identifier "__half * is undefined
        error: identifier "__nv * is undefined
        CUDA headers say the version is
        which is older than the version * JAX was built
        must be at least as new as the version against which JAX was built
        requires PTX ISA .version
        incompatible IR detected
        Version mismatch for device code binary
        CUDA toolkit version mismatch
        NCCL library is too old
        Mismatched NCCL version
        NCCL version mismatch
        CUDAMismatchException
        """,
    ),
    Signature(
        "cudnn.version-mismatch",
        """
        cuDNN version incompatibility
        cuDNN version mismatch
        Loaded runtime CuDNN library * but source was compiled with
        CUDNN_STATUS_VERSION_MISMATCH
        CUDNN_STATUS_SUBLIBRARY_VERSION_MISMATCH
        CUDNN_STATUS_SUBLIBRARY_LOADING_FAILED
        Found cuDNN version * but JAX was built against
        Outdated cuDNN installation
        cuDNN lib mismatch
        Mismatched cuDNN version
        contains incompatible version of cudnn
        Cudnn version is too old
        requires cudnn version
        is not supported on cuDNN * known bugs
        """,
    ),
    Signature(
        "cudnn.version-mismatch",
        """
        linked against cuDNN * but loaded
        compiled against cuDNN * but loaded
        installed Paddle is compiled with CUDNN * but CUDNN version
        """,
        Role.HINT,
    ),
    Signature(
        "toolkit.version-mismatch",
        """
        linked against cuBLAS * but loaded
        has a minor version mismatch with the version that was used to compile
        """,
        Role.HINT,
    ),
    # XLA says how much memory was free when cuDNN did not start.
    Signature(
        "cudnn.version-mismatch",
        """
        Memory usage: * bytes free
        """,
        Role.HINT,
        where=r"\d{10} bytes free",
    ),
)
