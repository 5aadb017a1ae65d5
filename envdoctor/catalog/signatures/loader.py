"""Messages of the dynamic loader."""

from envdoctor.catalog.signatures.signature import Role, Signature

DRIVER_LIBRARY = r"\b(?:libcuda\.so|libnvidia-ml\.so|nvcuda\.dll)(?![\w.]*: (?:file too|invalid|undefined))"
OPTIONAL_LIBRARY = (
    r"libnccl-(?:net|tuner|profiler)|NCCL INFO|libibverbs|libcupti.*dlerror|dynamic library 'libnvinfer"
    r"|from LD_PRELOAD cannot be preloaded|Failed to load image Python extension"
)

SIGNATURES = (
    Signature(
        "loader.orphan-version-need",
        """
        _dl_check_map_versions: Assertion
        Inconsistency detected by ld.so: dl-version.c
        """,
    ),
    Signature(
        "loader.bad-elf",
        """
        invalid ELF header
        file too short
        wrong ELF class
        ELF load command * aligned
        ELF load command past end of file
        ELF file OS ABI invalid
        ELF file ABI version invalid
        ELF file's phentsize not the expected size
        ELF file data encoding not
        only ET_DYN and ET_EXEC can be loaded
        object file has no loadable segments
        object file has no dynamic section
        cannot dynamically load * executable
        is not a valid Win32 application
        Exec format error
        .so * file format not recognized
        .so * cannot read file data
        failed to map segment from shared object
        unexpected PLT reloc type
        unsupported version * of Verneed record
        mach-o file, but is an incompatible architecture
        mach-o, but wrong architecture
        error adding symbols: File in wrong format
        """,
    ),
    Signature("loader.exec-stack", "cannot enable executable stack"),
    Signature(
        "loader.static-tls",
        """
        cannot allocate memory in static TLS block
        cannot load any more object with static TLS
        """,
    ),
    Signature(
        "loader.symbol-version",
        """
        version GLIBC
        version GLIBCXX
        version CXXABI
        version * not found (required by
        version * not defined in file * with link time reference
        """,
        where=r"not found|not defined in file",
    ),
    Signature(
        "loader.undefined-symbol",
        """
        undefined symbol:
        symbol lookup error
        Symbol not found:
        The specified procedure could not be found
        Error relocating * symbol not found
        dynamic module does not define * function
        procedure entry point * could not be located
        """,
        unless=r"with link time reference|, version \S+ not defined",
    ),
    Signature("loader.undefined-symbol", "undefined reference to", Role.SYMPTOM),
    Signature(
        "loader.missing-library",
        """
        cannot open shared object file
        Could not load library
        Could not dlopen library
        Unable to load library
        Unable to load any of
        Error loading shared library
        Failed to dlopen lib * .so
        not found in the system path
        Library * is not found or cannot be loaded
        Could not locate * .dll
        Could not find: * .dll
        Could not find module * .dll
        Error loading * .dll * or one of its dependencies
        DLL load failed * module could not be found
        .so * => not found
        library was not found.
        Unable to load cuDNN
        Failure finding * .so
        CuPy failed to load
        dynamic library * that Paddle depends on is not configured correctly
        Cannot load cudnn shared library
        Cannot find the files. * libtvm
        Cannot find libraries: * libtvm
        Library not loaded: * dylib
        Failed to load dynamic library
        Unable to load shared library
        Unable to load DLL
        Could not load shared object file
        unable to open shared library
        could not open shared library
        Unable to load NCCL library
        cuDNN library was not found
        PTX JIT compiler library not found
        cudaErrorJitCompilerNotFound
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND
        Invalid handle. Cannot load symbol
        DynamicLibNotFoundError
        UnsatisfiedLinkError: no * in java.library.path
        .dll was not found
        Intel MKL FATAL ERROR: Cannot load
        needed by * not found (try using -rpath
        """,
        unless=f"{DRIVER_LIBRARY}|{OPTIONAL_LIBRARY}",
    ),
    Signature(
        "loader.missing-library",
        """
        Could not load dynamic library
        Cannot dlopen some GPU libraries
        Cannot dlopen all CUDA libraries
        Couldn't open CUDA library
        """,
        Role.FALLBACK,
        unless=f"{DRIVER_LIBRARY}|{OPTIONAL_LIBRARY}|libcudart",
    ),
    Signature(
        "loader.missing-library",
        """
        libraries not found
        library not found
        """,
        Role.SYMPTOM,
        where=r"(?:TensorRT|CUDA|cuDNN|cuBLAS|NCCL) (?:\w+ )?librar",
        unless="ignore",
    ),
    # Despite its words, TensorFlow prints this when it can't load the CUDA runtime, and often finds it later.
    Signature("loader.missing-library", "Could not find cuda drivers on your machine", Role.HINT),
    Signature(
        "loader.duplicate-runtime",
        """
        OMP: Error * already initialized
        multiple copies of the OpenMP runtime
        MKL_THREADING_LAYER * is incompatible with
        CommandLine Error: Option * registered more than once
        inconsistency in registered CommandLine options
        generic_type: type * is already registered
        Only a single TORCH_LIBRARY can be used to register
        Key already registered with the same priority
        Duplicate registration of device factory
        Cannot register 2 metrics with the same name
        Global PackedFunc * is already registered
        """,
    ),
    Signature("loader.duplicate-runtime", "Found Intel OpenMP * and LLVM OpenMP", Role.HINT),
    Signature(
        "noise.optional-library",
        """
        cannot open shared object file
        Could not load dynamic library
        """,
        Role.NOISE,
        where=OPTIONAL_LIBRARY,
    ),
    Signature(
        "loader.missing-library",
        """
        DLL load failed
        CUDA Setup failed despite
        Required library version not found
        Could not find the bitsandbytes CUDA binary
        DLL initialization routine failed
        Failed to load the native TensorFlow runtime
        """,
        Role.SYMPTOM,
    ),
    Signature("loader.missing-library", "nvrtc: error: failed to open * builtins"),
    Signature("loader.missing-library", "cudaGetErrorString symbol not found", Role.SYMPTOM),
    Signature(
        "loader.missing-library",
        "Cannot find the files$\nCannot find the files.$",
        Role.SYMPTOM,
        where="RuntimeError",
    ),
)
