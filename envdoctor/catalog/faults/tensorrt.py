"""Faults of TensorRT's builder, runtime and engines."""

from envdoctor.catalog.faults.entry import Cause, Fault, Trait
from envdoctor.findings import Fix

FAULTS = (
    Fault(
        "tensorrt.unsupported-sm",
        "This TensorRT does not support this GPU",
        "Each release has kernels for a range of architectures. This GPU is newer than the release, or has "
        "been dropped from it.",
        Fix("Upgrade TensorRT for a new GPU. For Pascal, stay on TensorRT 8.6."),
        rank=430,
        traits=Trait.BREAKS_GPU_WORK,
    ),
    Fault(
        "tensorrt.api-removed",
        "The code is written for another TensorRT",
        "TensorRT 10 removed bindings by index, max_workspace_size and build_engine. TensorRT 11 removed "
        "calibrators and precision flags.",
        Fix("Move the code to the current API, or install the TensorRT major that it was written for."),
        rank=440,
    ),
    Fault(
        "tensorrt.engine-device",
        "The engine was built for another GPU",
        "An engine runs only on the architecture that built it, unless it was built as hardware compatible.",
        Fix("Build the engine again on this GPU, and delete any cached ones."),
        rank=450,
    ),
    Fault(
        "tensorrt.engine-version",
        "This TensorRT cannot read the engine",
        "An engine loads only in the TensorRT version and on the platform that built it, unless it was built "
        "as version compatible.",
        Cause(
            "Another TensorRT version built it.",
            "`envdoctor inspect ENGINE` shows a version other than the installed one.",
        ),
        Cause("The file is not an engine, or is truncated.", "It does not start with the bytes `ftrt`."),
        Cause(
            "Ultralytics exported it, with JSON in front.",
            "It starts with a 4-byte length and `{`: skip that much.",
        ),
        Fix("Build the engine again with the TensorRT that will load it."),
        rank=460,
    ),
    Fault(
        "tensorrt.plugin-missing",
        "A TensorRT plugin is not registered",
        "The engine or model uses a plugin that this process has not loaded.",
        Fix(
            'Call trt.init_libnvinfer_plugins(logger, "") before loading, and load a custom plugin library '
            "with ctypes.CDLL."
        ),
        Fix("With trtexec, pass the library in --staticPlugins (--plugins before 8.6)."),
        rank=470,
    ),
    Fault(
        "tensorrt.missing-profile",
        "A dynamic input has no optimization profile that fits",
        "TensorRT needs the smallest, usual and largest shape of each dynamic input when it builds, and "
        "accepts no shape outside them.",
        Fix("Add a profile that covers every input (trtexec: --minShapes, --optShapes, --maxShapes)."),
        Fix("Export the model with fixed shapes."),
        rank=480,
    ),
    Fault(
        "tensorrt.cuda-context",
        "TensorRT is called under the wrong CUDA context",
        "Engines, streams and buffers belong to the context that made them. Another thread, another device, "
        "or pycuda beside torch makes a different one current.",
        Fix("Share one context: import pycuda.autoprimaryctx in place of pycuda.autoinit."),
        Fix("On other threads, push that context before each call and pop it afterwards."),
        rank=490,
        traits=Trait.AT_RUN_TIME,
    ),
    Fault(
        "tensorrt.cask",
        "A TensorRT kernel failed to run (Cask)",
        "Cask is TensorRT's kernel library. The message says only that a launch failed, and has several "
        "unrelated causes.",
        Cause(
            "TensorRT 8.6 fails to calibrate a model with data-dependent shapes.",
            "It builds without INT8, and has NonMaxSuppression or NonZero.",
            ("tensorrt.int8-calibration", "tensorrt.cask"),
        ),
        Cause(
            "The wrong CUDA context is current.",
            "trtexec works, and the program uses threads, or pycuda beside torch.",
            ("tensorrt.smoke-passed", "tensorrt.cuda-context"),
        ),
        Cause(
            "One process builds on one GPU and then another (10.14 to 10.16).",
            "The first build passes; one process for each GPU fixes it.",
        ),
        Cause(
            "The binaries are for another architecture.",
            "Even a one-layer model fails.",
            ("tensorrt.unsupported-sm", "arch.no-kernel-image", "tensorrt.engine-device"),
        ),
        Fix(
            "Build a small test model here, to see whether the environment or the application is at fault.",
            "envdoctor check --require tensorrt",
        ),
        Fix(
            "If it fails only in INT8 calibration, use TensorRT 10, or cut non-maximum suppression out of the model."
        ),
        rank=500,
        traits=Trait.VAGUE | Trait.AT_RUN_TIME,
    ),
    Fault(
        "tensorrt.int8-calibration",
        "INT8 calibration failed",
        "INT8 needs a scale for each tensor, from a calibrator or from Q/DQ nodes in the model. The builder "
        "got none that it could use.",
        Fix("Give the builder a calibrator that returns real batches, and delete any old calibration cache."),
        Fix("Quantize the model with Q/DQ nodes, which is the only way from TensorRT 11."),
        rank=510,
        traits=Trait.VAGUE | Trait.AT_RUN_TIME,
    ),
    Fault(
        "tensorrt.no-tactic",
        "TensorRT found no kernel for a layer",
        "The builder ruled out every implementation of one node.",
        Cause(
            "The workspace or free GPU memory is too small.",
            "A verbose log shows tactics skipped for lack of memory.",
        ),
        Cause("No kernel has this mix of types and shapes.", "It builds in FP32, or with fixed shapes."),
        Fix("Raise the workspace with config.set_memory_pool_limit, or trtexec's --memPoolSize."),
        Fix("Make the profile's largest shapes smaller, relax precision constraints, or upgrade TensorRT."),
        rank=520,
        traits=Trait.VAGUE | Trait.AT_RUN_TIME,
    ),
)
