"""Messages of a process that the host ended or starved."""

from envdoctor.catalog.signatures.signature import Role, Signature, ended_by

SIGNATURES = (
    Signature(
        "cpu.illegal-instruction",
        """
        Illegal instruction
        SIGILL
        trap invalid opcode
        compiled to use * instructions, but these aren't available
        built using AVX instructions, which your CPU
        This CPU does not support * AVX
        0xc000001d
        """,
        unless="was encountered|cuda",
    ),
    Signature(
        "host.out-of-memory",
        """
        DefaultCPUAllocator: can't allocate memory
        DefaultCPUAllocator: not enough memory
        Errno 12] Cannot allocate memory
        unable to mmap * Cannot allocate memory
        ArrayMemoryError
        Unable to allocate * for an array with shape
        Out of memory: Killed process
        Out of memory: Kill process
        invoked oom-killer
        by the kernel's OOM killer
        oom-kill event
        oom_kill event
        Exceeded job memory limit
        Memory cgroup out of memory
        Killed signal terminated program
        internal compiler error: Killed
        virtual memory exhausted
        cc1plus: out of memory
        killed due to the node running low on memory
        paging file is too small
        OSError * Cannot allocate memory
        LLVM ERROR: out of memory
        memory allocation of * bytes failed
        failed to allocate CPU buffer
        requires more system memory
        The node was low on resource: memory
        crashed after using all available RAM
        OOM when allocating tensor * by allocator cpu
        """,
    ),
    Signature(
        "host.out-of-memory",
        """
        OOMKilled
        std::bad_alloc
        """,
        unless=r"OOMKilled\W+false|cuda|cupy|torch|rmm",
    ),
    Signature("host.out-of-memory", "MemoryError", Role.SYMPTOM, where=r"(?:^|\] |\dZ )\s*MemoryError"),
    Signature(
        "host.out-of-memory", "Killed", Role.SYMPTOM, where=r"(?-i:Killed)\W*$|signal: killed|\d+ Killed  "
    ),
    Signature(
        "host.out-of-memory",
        """
        signal SIGKILL
        killed by signal: Killed
        died with <Signals.SIGKILL
        """,
        Role.SYMPTOM,
    ),
    Signature(
        "host.native-crash",
        """
        Segmentation fault
        SIGSEGV
        segfault at
        Segfault encountered
        Aborted (core dumped)
        Fatal Python error: Aborted
        SIGABRT
        double free or corruption
        double free detected
        free(): invalid
        malloc(): invalid
        malloc(): corrupted
        malloc(): memory corruption
        malloc(): unaligned
        realloc(): invalid
        munmap_chunk(): invalid pointer
        malloc_consolidate():
        corrupted size vs. prev_size
        corrupted double-linked list
        stack smashing detected
        Windows fatal exception: access violation
        0xC0000005
        sysmalloc: Assertion
        Windows fatal exception: stack overflow
        0xC0000409
        0xC0000374
        code 3221225477
        code -1073741819
        glibc detected
        malloc(): unsorted
        malloc(): smallbin
        corrupted top size
        kernel appears to have died
        Kernel crashed while executing
        DeadKernelError
        """,
        Role.SYMPTOM,
        ambiguous=True,
    ),
    Signature("cpu.illegal-instruction", ended_by(4)),
    Signature("host.out-of-memory", ended_by(9), Role.SYMPTOM),
    Signature("host.native-crash", ended_by(6) + ended_by(11), Role.SYMPTOM, ambiguous=True),
)
