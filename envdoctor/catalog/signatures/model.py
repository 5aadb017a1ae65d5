"""Messages about a model file."""

from envdoctor.catalog.signatures.signature import Role, Signature

SIGNATURES = (
    Signature(
        "model.external-data",
        """
        ModelImporter * Failed to open file
        onnx2trt_utils * Failed to open file
        WeightsContext * Failed to open file
        Failed to read weights from external file
        should be stored in * but it doesn't exist
        should be stored in * but it is not
        cannot get file size * onnx
        GetFileLength for * failed
        GetExtDataFromTensorProto
        model_path must not be empty
        External data path * does not exist
        External data path validation failed
        External initializer * out of bounds
        exceeds maximum protobuf size of 2GB
        larger than the 2GiB limit
        protobuf of onnx model is too large
        ModelProto * exceeded maximum protobuf size
        Failed to load external data
        external data size mismatch
        Data of TensorProto * should be stored in
        filesystem error * onnx_data
        """,
    ),
    Signature(
        "model.external-data",
        """
        No such file or directory
        cannot find the file specified
        """,
        where=r"\.onnx[_.]data|\.data\b.*onnx",
    ),
    Signature(
        "model.ir-version",
        """
        Unsupported model IR version
        ir_version * is higher than the checker's
        Unknown model file format version
        """,
    ),
    Signature(
        "model.opset-too-new",
        """
        Opset * is under development and support for this is limited
        Current official support for domain * is till opset
        Unsupported ONNX opset version
        Unsupported opset version
        opset * is not supported yet
        only supports opset
        ONNX Runtime only * guarantees * support for models stamped with official released
        Cannot find a function builder that satisfies the requested opset
        No Adapter From Version
        No Adapter To Version
        Invalid tensor data type * opset
        """,
    ),
    Signature(
        "model.unsupported-dtype",
        """
        Unsupported ONNX data type
        Found unsupported datatype
        Found unsupported input type
        TensorRT does not support UINT8
        Assertion failed: convertDtype
        Assertion failed: convert_dtype
        Failed to convert ONNX date type
        Type Error: Type 'tensor * of input parameter * is invalid
        Unsupported cast
        typestr * has unsupported type
        invalid weights type of
        Unsupported data type * TensorRT
        not implemented for 'Half'
        not implemented for 'BFloat16'
        Got unsupported ScalarType
        Bfloat16 is only supported on GPUs with
        not supported in this architecture * fp8
        type fp8e4nv not supported in this architecture
        not implemented for 'Float8
        does not support bfloat16
        device * do not support efficient float16
        Requested * compute type, but the target device
        Unsupported tensorflow data type
        Unsupported data type * ONNX
        """,
    ),
    Signature(
        "model.unsupported-op",
        """
        Unsupported ONNX operator
        NOT_IMPLEMENTED : Could not find an implementation for
        NOT_IMPLEMENTED : Failed to find kernel for
        is not a registered function/op
        No Op registered for * with domain_version
        No schema registered for
        Exporting the operator * is not supported
        UnsupportedOperatorError
        ONNX export failed on * operator
        Couldn't export operator
        Couldn't export Python operator
        Unsupported: ONNX export of
        No ONNX function found for
        operators are not supported for frontend
        following operators are not implemented
        OpNotImplemented
        node is not placed on any Execution Provider
        in ONNX is not supported in opset version
        missing-standard-symbolic-function
        Tensorflow op * is not supported
        Unsupported ops: Counter
        Unsupported operator: aten
        Op type not registered
        No conversion rule found for operations
        Unsupported operation _ * UffParser
        UffParser: Validator error * Unsupported operation
        is not implemented * ONNX op
        ONNX export failed: Could not export
        Failed to export an ONNX attribute
        No decompositions registered for
        Some ops are not supported by the native TFLite runtime
        PyTorch convert function for op * not implemented
        Unsupported operators listed below
        Expected converter to be available
        Unable to get schema for Node
        is not supported in frontend
        No OpKernel was registered to support Op
        """,
    ),
    Signature("model.unsupported-op", "No importer registered for op", unless="as plugin"),
    Signature(
        "model.unsupported-op",
        """
        UNSUPPORTED_NODE
        While parsing node number
        Assertion failed * must be an initializer
        Assertion failed * is_weights
        This version of TensorRT does not support
        This version of TensorRT only supports
        """,
        Role.SYMPTOM,
    ),
    Signature(
        "model.invalid",
        """
        INVALID_PROTOBUF
        Protobuf parsing failed
        DecodeError: Error parsing message
        Error parsing message with type 'onnx
        Failed to parse ONNX model from file * protobuf
        Error parsing text-format onnx
        Error parsing text-format onnx2trt
        single static assignment (SSA) form
        must be topologically sorted
        graph is not acyclic
        is not a graph input, initializer, or output of a previous node
        Duplicate definition of name
        model does not have an ir_version set
        ModelProto does not have a graph
        No graph was found in the protobuf
        Missing opset in the model
        Unrecognized attribute: * for operator
        Type parameter * bound to different types
        Assertion failed: toposort
        Output name is not unique
        PytorchStreamReader failed reading zip archive
        Error while deserializing header
        invalid load key
        ORT model verification failed
        Wire format was corrupt
        DecodeError: Truncated message
        PytorchStreamReader failed locating file
        unexpected EOF, expected * more bytes
        Unable to open file * file signature not found
        Unable to open file * truncated file
        Duplicate definition-site for
        two nodes with same node name
        Field * of * is required but missing
        Required attribute * is missing
        domain not found in opset imports
        No opset import for domain
        """,
    ),
    Signature(
        "model.invalid",
        """
        INVALID_GRAPH
        This is an invalid model
        checker.ValidationError
        Load model from * ShapeInferenceError
        Load model from * TypeInferenceError
        Load model from * Type Error
        shape_inference.InferenceError
        Network must have at least one output
        Failed to parse ONNX
        Failed to parse the ONNX
        Failure while parsing ONNX
        """,
        Role.SYMPTOM,
    ),
)
