"""The values that a cure of any fault may use. Each is worked out only when a cure asks for it."""

from __future__ import annotations

import re
from typing import Iterable, NamedTuple, Sequence

from envdoctor.catalog.architectures import coverage, generation
from envdoctor.catalog.libraries import TORCH_INDEXES
from envdoctor.catalog.releases.builds import Build
from envdoctor.logs.details.reading import Values, python_version_in, sm_in
from envdoctor.logs.details.setting import framework_in, platform_in
from envdoctor.requirement import accepts
from envdoctor.text import first
from envdoctor.versions import Version, parse_version

# Each of their releases pins a torch. Other extensions are compiled where they are installed.
PIN_TORCH = ("torchvision", "torchaudio", "torchtext", "xformers", "vllm")
_USUAL_CUDA = (12, 8)  # It runs on every GPU from Turing to Blackwell, with any driver for CUDA 12.
_NAME = r"[A-Za-z][\w.-]*\w(?:\[[\w,-]+\])?"
_SPECIFIER = r"(?:[<>=!~]=|[<>]) ?\d[\w.*]*(?<!\.)(?: ?, ?[<>=!]=? ?\d[\w.*]*(?<!\.))*"
_OR_LATER = (
    r"v?(\d+\.\d[\d.]*?)\.?\W{0,2}(?:or (?:higher|later|newer|above|greater)|and (?:above|higher|later))"
)
_NO_PACKAGES = (
    "python",
    "version",
    "cuda",
    "of",
    "to",
    "at",
    "least",
    "the",
    "upgrade",
    "it",
    "them",
    "been",
    "not",
)

# The first whose pattern is in the log counts.
_WAYS_TO_GET_A_GPU = (
    (r"/content/|\bcolab\b", "in Colab, choose one under Runtime, Change runtime type"),
    (r"/kaggle/", "in Kaggle, choose one as the notebook's accelerator"),
    (
        r"kube|\bpod\b|k8s",
        "ask for nvidia.com/gpu in the pod's limits, and set its runtimeClassName to nvidia",
    ),
    (r"singularity|apptainer|\.sif\b", "pass --nv to Apptainer or Singularity, on a node that has one"),
    (r"slurm|\bsrun\b|sbatch", "ask Slurm for one with --gres=gpu:1, and don't run on a login node"),
    (r"\b[a-z]:\\", "install NVIDIA's driver for Windows, on a machine that has one"),
    (
        "",
        "--gpus all in Docker, with the NVIDIA Container Toolkit; runtimeClassName: nvidia in Kubernetes; "
        "--nv in Apptainer; --gres=gpu:1 in Slurm; or a GPU runtime in Colab",
    ),
)


class LogValues(NamedTuple):
    lines: str  # The fault's own.
    log: str
    packages: Sequence[str]
    failing: str  # The package that failed, if it is not the one at fault.
    details: Values

    def look_up(self, name: str) -> Sequence[str]:
        value = self.details.get(name, "")
        return getattr(self, name, lambda: "")() if value == "" else value

    def python(self) -> str:
        return (
            "python_embeded\\python.exe"
            if re.search("python_embeded|ComfyUI_windows_portable", self.log)
            else "python"
        )

    def pip(self) -> list[str]:
        return [str(self.look_up("python")), "-m", "pip", "install"]

    def python_version(self) -> str:
        return python_version_in(self.log)

    def conda_prefix(self) -> str:
        return first(self.log, r"(/[\w./-]*(?:conda|mamba|miniforge)[\w./-]*?)/(?:lib/python3|bin/)")

    def user(self) -> str:
        return self.failing

    def unversioned_user(self) -> str:
        """The user, unless a cure can name its release that fits."""
        return (
            "" if self.details.get("newer_importer") or self.details.get("older_importer") else self.failing
        )

    def asked(self) -> str:
        """The requirement that the message itself asks for."""
        exact = first(
            self.lines,
            rf"pip3? install (?:-U |--upgrade )?\W?({_NAME} ?{_SPECIFIER})",
            rf"({_NAME}{_SPECIFIER})\W* (?:(?:is|are) required|requirement|distribution was not)",
            rf"(?i)(?:requires?|needs?|install|upgrade to|Requirement\.parse\()\W+({_NAME} ?{_SPECIFIER})",
        ).replace(" ", "")
        later = re.search(rf"(?i)({_NAME})\W+(?:to )?(?:version )?{_OR_LATER}", self.lines)
        later = later or re.search(
            rf"(?i)({_NAME})\W+(?:to|version|must be) (?:be )?at least v?(\d+\.[\d.]*\d)", self.lines
        )
        wanted = exact or (f"{later[1]}>={later[2]}" if later else "")
        wanted = wanted or first(
            self.lines,
            rf"pip3? install (?:-U |--upgrade )?\W?(?!git\b)({_NAME})",
            rf"(?i)(?:please install|requires the package) ['`\"]({_NAME})['`\"]",
            rf"\bhave \W?({_NAME})\W? installed",
        )
        # It asks for a fork, and not for the index's release.
        if re.search(rf"{re.escape(wanted)} ?@", self.lines):
            return ""
        wanted = re.sub(r"(?i)^pytorch(?![\w-])", "torch", wanted)
        return "" if first(wanted, r"([\w.-]+)").lower() in _NO_PACKAGES else wanted

    def pinning(self) -> Sequence[str]:
        return [each for each in self.packages if each in PIN_TORCH and "torch" in self.packages] or ""

    def extension(self) -> str:
        """The extension of torch that failed."""
        from envdoctor.catalog.modules import extension_among

        return extension_among(self.packages[:1]) or self.failing * ("torch" in self.packages[1:])

    def rebuild(self) -> Sequence[str]:
        """The command that compiles a known package again. Anyone can publish one under an unknown name."""
        from envdoctor.catalog.modules import is_known_module, module_row
        from envdoctor.logs.details.packages import source_of

        name = self.extension() or self.failing
        row = module_row(name)
        if name == "torch" or not is_known_module(name):
            return ""
        options = ["--force-reinstall", "--no-deps", "--no-cache-dir", "--no-build-isolation"]
        source = [source_of(name)] if source_of(name) else [f"--no-binary={name}", name]
        return [*(row.settings if row else ()), *self.pip(), *options, *source]

    def getting_a_gpu(self) -> str:
        return next(way for sign, way in _WAYS_TO_GET_A_GPU if re.search(sign, self.log, re.IGNORECASE))

    def platform(self) -> str:
        return platform_in(self.log)

    def framework(self) -> str:
        return framework_in(self.lines, self.log).name

    def using_the_cpu(self) -> str:
        return framework_in(self.lines, self.log).using_the_cpu

    def gpu_build(self) -> Sequence[str]:
        """The arguments that install the framework for the GPU."""
        framework = framework_in(self.lines, self.log)
        if framework.name == "torch":
            return ["--force-reinstall", *self.torch_build()]
        return framework.gpu_build and ["--upgrade", framework.gpu_build]

    def sm(self) -> str:
        from envdoctor.catalog.gpus import gpu_in_prose

        sm = sm_in(self.lines) or sm_in(first(self.log, r"((?:CUDA|[Cc]ompute) capability:? \S+ ?\d?)"))
        gpu = None if sm else gpu_in_prose(self.log)
        return str(gpu.sm if gpu else sm or "")

    def capability(self) -> str:
        return self.sm() and f"{self.sm()[:-1]}.{self.sm()[-1]}"

    def gpu(self) -> str:
        return self.sm() and f"sm_{self.sm()} ({generation(int(self.sm()))})"

    def torch(self) -> str:
        return first(
            self.log, r"you have (\d\.\d+\.\d+)\+", r"(?i)\b(?:py)?torch(?: version)?\W{1,4}(\d\.\d+\.\d+)"
        )

    def torch_indexes(self) -> str:
        return TORCH_INDEXES

    def torch_build(self) -> Sequence[str]:
        return self.torch_for_gpu() or self._installing(self.usual_torch(""))

    def usual_torch(self, specifier: str) -> Build | None:
        builds = [each for each in _torches() if accepts(specifier, each.version)]
        return self._best(builds, _USUAL_CUDA)

    def torch_for_gpu(self) -> Sequence[str]:
        sm = int(self.sm() or 0)
        native = (each for each in _torches() if sm and coverage(each.targets, sm) == "native")
        return self._installing(self._best(native))

    def torch_for_driver(self) -> Sequence[str]:
        cuda = parse_version(str(self.look_up("driver_cuda")))
        native = [each for each in _torches() if each.cuda <= cuda]
        return self._installing(
            self._best(native or (each for each in _torches() if each.cuda[:1] == cuda[:1]))
        )

    def _best(self, builds: Iterable[Build], cuda: Version = (12,)) -> Build | None:
        """The newest for the log's Python, in that CUDA if there is one. The most drivers run CUDA 12."""
        python = parse_version(self.python_version())

        def merit(build: Build) -> tuple[object, ...]:
            is_usual = build.cuda[: len(cuda)] == cuda
            return build.python.holds(python), is_usual, build.release, [-n for n in build.cuda]

        return max(builds, key=merit, default=None)

    def _installing(self, build: Build | None) -> Sequence[str]:
        if not build:
            return ""
        return [f"torch=={build.version}", *self.beside_torch(), "--index-url", TORCH_INDEXES + tag_of(build)]

    def beside_torch(self) -> list[str]:
        return ["torchvision", *(["torchaudio"] if "torchaudio" in self.log else [])]


def _torches() -> Sequence[Build]:
    from envdoctor.catalog.releases.published import published

    return published("torch", "x86_64")


def tag_of(torch: Build) -> str:
    return f"cu{''.join(map(str, torch.cuda))}"
