"""Messages of a job that fails as it runs."""

from envdoctor.catalog.signatures.signature import Role, Signature, ended_by

SIGNATURES = (
    # A bare number is looked up, and counts as the error's name would.
    Signature(
        "",
        """
        CUDA failure #
        CUDA error #
        CUDA error code #
        CUDA error: error code #
        CUDA runtime error #
        CUDA driver error #
        CUDA driver API error #
        cudaError #
        cudaError_t #
        CudaAPIError #
        CUresult #
        CUDA error at * code #
        Cuda Error in * : #
        cudaGetDeviceCount * returned #
        cudaGetDeviceCount * Error #
        cuInit * returned #
        cuInit * error #
        cuInit failed #
        cudaSuccess #
        """,
        where="cuda|cuInit|gpu|nvidia",
    ),
    Signature(
        "",
        """
        failure with error #
        failed with error #
        failed with error code #
        Return status #
        """,
        where=r"\bcuda\w*[ (].*(?:with error|return status)",
    ),
    Signature(
        "container.shm-too-small",
        """
        out of shared memory
        insufficient shared memory (shm)
        unable to write to file </torch
        unable to allocate shared memory
        No space left on device * /dev/shm
        /dev/shm * No space left on device
        Error while creating shared memory segment
        Error while attaching to shared memory segment
        failed to extend /dev/shm
        posix_fallocate failed * No space
        killed by signal: Bus error
        Not enough space in /dev/shm
        Failed to increase the shared memory pool size
        Unable to initialize shared memory key
        Couldn't allocate shared memory segment
        failed to create shared memory file
        posix_fallocate * /dev/shm
        unable to resize file * to the right size
        Unexpected bus error encountered in worker
        object store size * exceeds /dev/shm size
        """,
    ),
    Signature(
        "container.shm-too-small",
        """
        Bus error (core dumped)
        Fatal Python error: Bus error
        SIGBUS"""
        + ended_by(7),
        Role.SYMPTOM,
    ),
    Signature(
        "host.disk-full",
        """
        No space left on device
        Disk quota exceeded
        """,
        unless="shm|/torch_",
    ),
    Signature(
        "gpu.out-of-memory",
        """
        cudaErrorMemoryAllocation
        CUDA_ERROR_OUT_OF_MEMORY
        CUDA out of memory
        CUDA * out of memory
        cuMemAlloc failed
        cudaMalloc failed
        torch.OutOfMemoryError
        cuda.OutOfMemoryError
        cuda.memory.OutOfMemoryError
        Out of memory allocating * bytes (allocated so far
        OOM when allocating tensor * GPU
        ResourceExhaustedError * OOM when allocating
        RESOURCE_EXHAUSTED: Out of memory
        Resource exhausted: Out of memory
        RESOURCE_EXHAUSTED: Failed to allocate
        ResourceExhaustedError * failed to allocate memory
        Dst tensor is not initialized
        Failed to allocate memory for requested buffer
        Available memory of * is smaller than requested bytes
        Error Code * OutOfMemory
        OutOfMemory Error in
        GPU memory * could not be allocated
        Out of memory error on GPU
        CUBLAS_STATUS_ALLOC_FAILED
        CUDNN_STATUS_ALLOC_FAILED
        CUDNN_STATUS * DEVICE_ALLOCATION_FAILED
        CUFFT_ALLOC_FAILED
        CUSPARSE_STATUS_ALLOC_FAILED
        No available memory for the cache blocks
        Free memory on device * is less than desired
        NvMapMemAllocInternalTagged * error 12
        Ran out of GPU memory
        GPU ran out of memory
        CUDA error (failed to allocate
        failed to allocate CUDA * buffer
        unable to allocate CUDA * buffer
        Allocation on device$
        cudaMallocAsync failed to allocate
        Failed to CUDA calloc
        Could not allocate * on device
        rmm::out_of_memory
        CUSOLVER_STATUS_ALLOC_FAILED
        CURAND_STATUS_ALLOCATION_FAILED
        larger than the maximum number of tokens that can be stored in KV cache
        """,
        unless=r"\bif you\b|\bto avoid\b|in computeCosts|not a failure|retrying",
    ),
    Signature(
        "gpu.out-of-memory",
        """
        cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY
        cudaGetDeviceCount * out of memory
        """,
        Role.FALLBACK,
    ),
    Signature(
        "gpu.out-of-memory",
        """
        failed to alloc * bytes unified memory
        NVML_SUCCESS == r INTERNAL ASSERT FAILED * CUDACachingAllocator
        """,
        Role.SYMPTOM,
    ),
    Signature(
        "host.network",
        """
        Bootstrap : no socket interface found
        NCCL WARN * Connect to * failed
        NCCL WARN * ibv * failed
        NCCL WARN NET/IB : Got completion * with error
        socketStartConnect: Connect to * failed
        """,
        Role.SYMPTOM,
    ),
    Signature("gpu.out-of-memory", "Allocator * ran out of memory trying to allocate", Role.HINT),
    Signature(
        "gpu.memory-fault",
        """
        cudaErrorIllegalAddress
        cudaErrorMisalignedAddress
        cudaErrorLaunchFailure
        cudaErrorIllegalInstruction
        cudaErrorHardwareStackError
        CUDA_ERROR_ILLEGAL_ADDRESS
        CUDA_ERROR_MISALIGNED_ADDRESS
        CUDA_ERROR_LAUNCH_FAILED
        CUDA_ERROR_ILLEGAL_INSTRUCTION
        illegal memory access
        illegal instruction was encountered
        misaligned address
        unspecified launch failure
        Invalid __global__ read of size
        Invalid __global__ write of size
        CUDA_ERROR_HARDWARE_STACK_ERROR
        CUDA_ERROR_INVALID_PC
        CUDA_ERROR_INVALID_ADDRESS_SPACE
        hardware stack error
        invalid program counter
        operation not supported on global/shared address space
        Xid * MMU Fault
        Warp Illegal Address
        Warp Out of range Address
        """,
    ),
    Signature("gpu.memory-fault", "GPU sync failed", Role.SYMPTOM),
    Signature(
        "gpu.library-init",
        """
        CUBLAS_STATUS_NOT_INITIALIZED
        CUDNN_STATUS_NOT_INITIALIZED
        CUDNN_STATUS_INTERNAL_ERROR
        CUDNN_STATUS_EXECUTION_FAILED
        CUBLAS_STATUS_EXECUTION_FAILED
        CUSOLVER_STATUS_INTERNAL_ERROR
        CUFFT_INTERNAL_ERROR
        create cublas handle
        create cudnn handle
        create cuSolverDN instance
        Could not initialize cublas
        Could not initialize cublasLt
        Could not initialize cudnn
        DNN library initialization failed
        DNN library is not found
        Fail to find the dnn implementation
        Failed to get convolution algorithm
        Unable to find a valid cuDNN algorithm
        unable to find an engine to execute this computation
        Blas GEMM launch failed
        Blas xGEMM launch failed
        Attempting to perform BLAS operation using StreamExecutor without BLAS
        cuSolver internal error
        cublasCreate * failed
        CUBLAS_STATUS_INTERNAL_ERROR
        CUSOLVER_STATUS_NOT_INITIALIZED
        CUSPARSE_STATUS_NOT_INITIALIZED
        CURAND_STATUS_INITIALIZATION_FAILED
        cudnn library could not create a handle
        Failed to initialize DNN support
        Failure to initialize cublas
        cublas runtime error * library not initialized
        cublas runtime error * GPU program failed to execute
        Blas SGEMM launch failed
        Blas xGEMMBatched launch failed
        cuDNN launch failure
        No algorithm worked
        No DNN in stream executor
        gpusolverDnCreate * failed
        """,
        Role.SYMPTOM,
        ambiguous=True,
    ),
    Signature(
        "cudnn.bad-param",
        """
        CUDNN_STATUS_BAD_PARAM
        CUDNN_STATUS_NOT_SUPPORTED
        """,
        unless="Plan failed with",
    ),
    Signature(
        "tvm.measure-timeout",
        """
        error_type:RunTimeoutError
        error_type:BuildTimeoutError
        Too many errors happened during tuning
        MeasureResult * error_no=6
        MeasureResult * error_no=7
        MeasureResult * TimeoutError
        LocalRunner: Timeout, killed after
        LocalBuilder: Timeout, killed after
        RPCRunner: Timeout, killed after
        """,
        Role.SYMPTOM,
    ),
    Signature(
        "ort.provider-unavailable",
        """
        is not in available provider names
        Failed to create CUDAExecutionProvider
        Failed to create TensorrtExecutionProvider
        CUDA_PATH is set but CUDA wasn't able to be loaded
        LoadLibrary failed with error * onnxruntime_providers
        Failed to load library * libonnxruntime_providers
        Please install TensorRT libraries as mentioned in the GPU requirements
        Asked to use * as an ONNX Runtime execution provider, but
        Failed to find CUDA shared provider
        CUDA Provider not available
        Failed to load shared library * OrtSessionOptionsAppendExecutionProvider
        OrtSessionOptionsAppendExecutionProvider * Failed to load shared library
        you are required to explicitly set the providers parameter
        EP Error * when using
        execution provider is either not enabled or not available
        execution provider is not enabled in this build
        Failed to load execution provider library
        TensorRT Provider not available
        Unable to find an entry point named 'OrtSessionOptionsAppendExecutionProvider
        """,
        Role.SYMPTOM,
        ambiguous=True,
    ),
    Signature(
        "gpu.out-of-memory",
        """
        Memory usage: * bytes free
        """,
        Role.HINT,
        where=r" \d{1,8} bytes free",
    ),
)
