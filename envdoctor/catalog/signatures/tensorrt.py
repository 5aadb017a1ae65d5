"""Messages of TensorRT 7 to 11."""

from envdoctor.catalog.signatures.signature import Role, Signature

SIGNATURES = (
    Signature(
        "tensorrt.unsupported-sm",
        """
        Unsupported SM
        is not supported by this TensorRT release
        Assertion * smVersion * failed
        smVerHex2Dig * Assertion
        Unknown embedded device detected * Error
        """,
    ),
    Signature(
        "tensorrt.api-removed",
        """
        has no attribute
        has no member named
        is not a member of
        """,
        where=r"tensorrt[\w.]*' (?:object )?has no|nvinfer1::"
        r"|type object '(?:BuilderFlag|NetworkDefinition\w+|TacticSource)",
        unless="partially initialized",
    ),
    Signature(
        "tensorrt.api-removed",
        """
        condition: * config.getFlag(BuilderFlag
        Unknown option: --workspace
        Unknown option: --explicitBatch
        Unknown option: --buildOnly
        Unknown option: --fp16
        Unknown option: --int8
        Unknown option: --best
        Unknown option: --calib
        Unknown option: --maxBatch
        only supports networks with an explicit batch dimension
        """,
    ),
    Signature(
        "tensorrt.engine-device",
        """
        generated on an incompatible device
        No compatible device was found for instantiating TensorRT engine
        """,
    ),
    Signature("tensorrt.engine-device", "engine plan file across different models of devices", Role.HINT),
    Signature(
        "tensorrt.engine-version",
        """
        engine plan file is not compatible with this version of TensorRT
        Version tag does not match
        Serialized Engine Version
        Platform specific tag mismatch
        engine was built with a different version of TensorRT
        safeVersionRead * failed
        stdVersionRead * failed
        Unexpected call to stub loadRunner
        Torch-TensorRT * different ABI version
        """,
    ),
    Signature(
        "tensorrt.engine-version",
        """
        Magic tag does not match
        magicTag * failed
        incompatible serialization version
        Serialization Error in verifyHeader
        expected size of serialized engine
        Magic Tag assertion failed
        Cannot deserialize with an empty memory buffer
        Serialization assertion * size * failed
        """,
        ambiguous=True,
    ),
    Signature(
        "tensorrt.engine-version",
        """
        Engine deserialization failed
        Deserialize the cuda engine failed
        Could not deserialize engine
        unable to create TensorRT engine
        deserializeCudaEngine * Error Code
        Failed to deserialize * engine
        NoneType' object has no attribute 'create_execution_context'
        """,
        Role.SYMPTOM,
        ambiguous=True,
    ),
    Signature(
        "tensorrt.plugin-missing",
        """
        could not find plugin
        Cannot find plugin
        IPluginCreator not found in Plugin Registry
        Plugin not found, are the plugin name
        Plugin was not found in the plugin registry
        Cannot deserialize plugin since
        Could not load plugin library
        Plugin creator * not found
        failed to find plugin creator
        Cannot find creator for plugin
        """,
    ),
    Signature(
        "tensorrt.missing-profile",
        """
        no optimization profile has been defined
        is missing dimensions in profile
        Dynamic input tensor * is missing
        does not satisfy any optimization profiles
        condition: profileMaxDims
        condition: profileMinDims
        condition: satisfyProfile
        is outside of valid range * profile
        Supplied binding dimension * exceed min ~ max range
        allInputDimensionsSpecified
        allInputShapesSpecified
        Not all shapes are specified
        shape input * no shape values
        Missing values in profile
        profile is missing values for shape input
        Called without resolved dynamic shapes
        Optimization profile * is invalid
        no shape info provided for the TensorRT input
        Valid range for profile
        Dynamic dimensions required for input * no shapes were provided
        """,
    ),
    Signature(
        "tensorrt.cuda-context",
        """
        invalid resource handle
        cudaErrorInvalidResourceHandle
        CUDA_ERROR_INVALID_HANDLE
        invalid device context
        CUDA_ERROR_INVALID_CONTEXT
        no currently active context
        cudaErrorDeviceUninitialized
        no CUDA context is current
        incompatible driver context
        cuda context mismatch
        """,
    ),
    Signature(
        "tensorrt.cuda-context",
        """
        context is destroyed
        cudaErrorContextIsDestroyed
        CUDA_ERROR_CONTEXT_IS_DESTROYED
        context stack was not empty upon module cleanup
        Error Code * CUDNN_STATUS_MAPPING_ERROR
        Cudnn Error in * CUDNN_STATUS_MAPPING_ERROR
        Error Code * CuTensor * Internal cuTensor
        """,
        Role.SYMPTOM,
    ),
    Signature(
        "tensorrt.cask",
        """
        Error Code * Cask (
        Cask Error in
        due to exception Cask
        Cask convolution execution
        Cask Pooling Runner
        Cask Gemm execution
        shader run failed
        Cask isConsistent check failed
        """,
        ambiguous=True,
    ),
    Signature(
        "tensorrt.int8-calibration",
        """
        Calibration failure occurred
        network calibration failed
        Builder failed while configuring INT8 mode
        Int8 precision has been set * but int8 is not configured
        int8 is not configured in the builder
        Exception caught in get_batch
        quantizeBiasCommon * Error Code
        quantization.cpp * Error Code
        mCombinedScalesSize * failed
        Exception caught in read_calibration_cache
        no calibrator * dynamic range * INT8
        Assertion * dynamic range * failed
        """,
    ),
    Signature(
        "tensorrt.int8-calibration",
        """
        calibrator.cpp * Error Code
        calibrateEngine * Error
        Assertion * scales.size * failed
        Assertion * hasAllConstantValues * failed
        """,
        Role.SYMPTOM,
    ),
    Signature(
        "tensorrt.no-tactic",
        """
        Could not find any implementation for node
        Could not find any supported formats consistent with
        no implementation * obeys the requested constraints
        No supported formats for
        Assertion * no supported formats
        OutOfMemory Error in computeCosts
        No tactics available for
        """,
    ),
)
