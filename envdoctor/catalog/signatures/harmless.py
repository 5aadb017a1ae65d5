"""Messages that are no fault of the environment: noise, a program's own bugs, and how it ended."""

from envdoctor.catalog.signatures.signature import Role, Signature

SIGNATURES = (
    Signature(
        "noise.int64-weights",
        """
        generated with INT64 weights
        outside the range of INT32 was clamped
        Make sure input * has Int64 binding
        """,
        Role.NOISE,
    ),
    Signature(
        "noise.factory-registration",
        """
        Unable to register * factory
        computation placer already registered
        """,
        Role.NOISE,
    ),
    Signature(
        "noise.plugin-found",
        """
        Attempting to import as plugin
        Successfully created plugin
        """,
        Role.NOISE,
    ),
    Signature(
        "noise.optional-library",
        """
        Could not find TensorRT$
        Cannot dlopen some TensorRT libraries
        Ignore above cudart dlerror
        Ignore this if TensorRT is not needed
        Failed to load image Python extension
        No plugin found (libnccl
        cannot find -laio
        """,
        Role.NOISE,
    ),
    Signature(
        "noise.optional-library",
        """
        Successfully loaded
        Failed to load FFmpeg * extension
        """,
        Role.NOISE,
        where="Successfully loaded FFmpeg|DEBUG.*FFmpeg",
    ),
    Signature(
        "noise.minor-version",
        """
        linked against * but loaded
        compiled against * but loaded
        has a minor version mismatch
        """,
        Role.NOISE,
        where=r"against \D+(\d+)\.[\d.]+ but loaded \D+\1\.|minor version",
    ),
    Signature(
        "noise.performance",
        """
        CUDA lazy loading is not enabled
        Some tactics do not have sufficient workspace
        Skipping tactic * due to insufficient memory
        Missing scale and zero-point for tensor
        A fallback configuration is used
        operators have not been tuned
        Some nodes were not assigned to the preferred execution providers
        Memcpy nodes are added to the graph
        Plan failed with a cudnnException
        """,
        Role.NOISE,
    ),
    Signature(
        "",
        """
        cudaErrorAssert
        CUDA_ERROR_ASSERT
        device-side assert triggered
        block: * thread: * Assertion
        shapes cannot be multiplied
        must match the size of tensor
        size mismatch for
        is invalid for input of size
        Expected all tensors to be on the same device
        Input type * and weight type * should be the same
        Cannot re-initialize CUDA in forked subprocess
        Invalid Feed Input Name
        Got invalid dimensions for input
        Invalid rank for input
        Unexpected input data type
        are missing from input feed
        Error(s) in loading state_dict
        Static dimension mismatch while setting input shape
        Address is not set for input tensor
        got SIGKILL from another process
        """,
        Role.OWN_BUG,
    ),
    Signature(
        "",
        """
        AssertionError
        AttributeError
        FileNotFoundError
        IndexError
        JSONDecodeError
        KeyError
        NameError
        OSError
        RuntimeError
        SyntaxError
        TypeError
        UnboundLocalError
        UnicodeDecodeError
        ValueError
        ZeroDivisionError
        """,
        Role.FAILURE,
        where=r"(?-i:[a-z]Error): ",
    ),
    Signature("", "Assertion * failed", Role.FAILURE, where=r": Assertion `.*' failed"),
    Signature("", "FAILED TensorRT.trtexec", Role.FAILURE),
    Signature("", "PASSED TensorRT.trtexec", Role.SUCCESS),
    Signature("", "Scheduled * Successfully assigned", Role.SUCCESS),
    Signature(
        "",
        """
        CANCELLED * DUE TO TIME LIMIT
        CANCELLED * DUE TO PREEMPTION
        CANCELLED * DUE TO JOB REQUEUE
        job killed: walltime
        TERM_RUNLIMIT
        """,
        Role.STOPPED,
    ),
)
