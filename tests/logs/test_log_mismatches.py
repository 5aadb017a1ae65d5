"""A missing name leads to its package, and to a release that has it."""

import shlex

import pytest
from support.failures import SITE, first_fix, traceback

from envdoctor.logs import explain_text


@pytest.mark.parametrize(
    ("error", "path", "requirement"),
    [
        ("ImportError: cannot import name 'AdamW' from 'transformers'", "/app/a.py", "transformers<4.50"),
        (
            "ModuleNotFoundError: No module named 'transformers.models.qwen3'",
            "/app/a.py",
            "transformers>=4.51",
        ),
        ("AttributeError: module 'numpy' has no attribute 'float'", "/app/a.py", "numpy<1.24"),
        ("AttributeError: module 'torch' has no attribute 'rfft'", "/app/a.py", "torch>=1.1,<1.8"),
        ("ModuleNotFoundError: No module named 'openvino.inference_engine'", "/app/a.py", "openvino<2024.0"),
        # The library passes the argument to a class of its own.
        (
            "TypeError: EngineArgs.__init__() got an unexpected keyword argument 'worker_extension_cls'",
            f"{SITE}/vllm/entrypoints/llm.py",
            "vllm>=0.8",
        ),
        (
            "TypeError: Blocks.launch() got an unexpected keyword argument 'ssl_verify'",
            "/app/a.py",
            "gradio>=3.28",
        ),
        # The library calls a subclass that is older than the argument.
        (
            "TypeError: Mine.training_step() got an unexpected keyword argument 'num_items_in_batch'",
            f"{SITE}/transformers/trainer.py",
            "transformers<4.46.1",
        ),
        (
            "RuntimeError: Failed to import x because of:\ncannot import name 'AdamW' from 'transformers'",
            "/a.py",
            "transformers<4.50",
        ),
    ],
)
def test_the_history_of_a_name_gives_the_release(error, path, requirement):
    cause = explain_text(traceback(error, path)).cause
    assert (cause.id, shlex.split(cause.fixes[0].command)[4]) == ("python.api-mismatch", requirement)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        (
            "RuntimeError: g++ (12.3.0) is greater than the maximum required version by CUDA 11.8. (>=6.0.0, <12.0)",
            "gcc-11",
        ),
        ("#error -- unsupported GNU version! gcc versions later than 12 are not supported!", "gcc-12"),
        (traceback("ModuleNotFoundError: No module named 'tensorflow.contrib.slim'"), "tensorflow==1.15"),
        (
            "<ipython-input-4-05> in <module>()\n----> 3 from flax import optim\n\n"
            "ImportError: cannot import name 'optim'",
            "flax<0.",
        ),
    ],
)
def test_a_bound_is_on_the_right_side(log, said):
    assert said in first_fix(log)


@pytest.mark.parametrize(
    ("error", "user", "requirement"),
    [
        ("cannot import name 'cached_download' from 'huggingface_hub'", "diffusers", "diffusers>=0.29"),
        ("cannot import name 'EncoderDecoderCache' from 'transformers'", "peft", "peft<0.14"),
    ],
)
def test_the_user_of_a_name_has_a_release_that_does_without_it(error, user, requirement):
    fixes = explain_text(traceback(f"ImportError: {error}", f"{SITE}/{user}/a.py")).cause.fixes
    assert shlex.split(fixes[1].command)[-1] == requirement
    assert [each for each in fixes[2:] if user in each.description] == []


def test_a_package_that_misses_its_own_name_is_installed_again():
    error = "ImportError: cannot import name '_imaging' from 'PIL'"
    log = traceback(error, f"{SITE}/PIL/Image.py", "from . import _imaging").replace("in run", "in <module>")
    cause = explain_text(log).cause
    assert (cause.id, cause.packages) == ("python.import-failed", ("pillow",))
    assert cause.fixes[0].command.endswith("--force-reinstall --no-deps --no-cache-dir pillow")


def test_a_name_that_every_release_has_is_hidden():
    cause = explain_text(
        traceback("AttributeError: module 'transformers' has no attribute 'AutoModel'")
    ).cause
    assert cause.id == "python.shadowed-package"
    assert "Every release of transformers has AutoModel" in cause.fixes[0].description


@pytest.mark.parametrize(
    ("symbol", "requirement"),
    [
        ("_ZN3c105ErrorC2ENS_14SourceLocationESs", "torch>=1.6,<2.7"),
        ("_ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_ib", "torch>=2.0,<2.10"),
    ],
)
def test_an_undefined_symbol_gives_the_releases_of_torch_that_have_it(symbol, requirement):
    error = f"ImportError: {SITE}/pointops/_C.so: undefined symbol: {symbol}"
    cause = explain_text(traceback(error)).cause
    assert shlex.split(cause.fixes[1].command)[4:] == [requirement, "torchvision"]
    assert f"was removed in torch {requirement.rpartition('<')[2]}" in " ".join(cause.evidence)


def test_a_name_that_a_package_never_got_is_a_mismatch_and_the_programs_is_a_bug():
    error = "NameError: name 'Encoder' is not defined"
    assert explain_text(traceback(error, f"{SITE}/peft/a.py")).cause.id == "python.api-mismatch"
    assert explain_text(traceback(error)).cause is None


@pytest.mark.parametrize(
    ("owner", "said"), [("PatchedModel", "'transformers<"), ("PreTrainedModel", "--upgrade transformers")]
)
def test_a_library_that_reads_an_attribute_is_not_too_old_for_it(owner, said):
    error = f"AttributeError: '{owner}' object has no attribute 'can_record_outputs'"
    log = traceback(error, f"{SITE}/transformers/modeling_utils.py", "able = model.can_record_outputs")
    assert said in first_fix(log)


@pytest.mark.parametrize(
    ("error", "path", "requirement"),
    [
        ("NameError: name 'PeftModel' is not defined", f"{SITE}/trl/a.py", "peft"),
        ("NameError: name 'wandb' is not defined", f"{SITE}/trl/a.py", "wandb"),
        ("ImportError: Please install mmengine to run this.", "/app/a.py", "mmengine"),
        (
            "TypeError: MyDPODataCollator.__init__() got an unexpected keyword argument 'max_prompt_length'",
            "/app/a.py",
            "trl>=0.5,<0.7.5",
        ),
    ],
)
def test_a_name_tells_its_package(error, path, requirement):
    assert shlex.split(explain_text(traceback(error, path)).cause.fixes[0].command)[-1] == requirement


def test_no_package_is_installed_for_a_module_of_the_program():
    assert (
        explain_text(traceback("AttributeError: module 'encoder.model' has no attribute 'load'")).cause
        is None
    )


def test_a_typo_in_an_import_is_no_mismatch():
    error = (
        "ImportError: cannot import name 'AutoTokeniser' from 'transformers'. Did you mean: 'AutoTokenizer'?"
    )
    assert explain_text(traceback(error)).cause is None


def test_an_import_without_its_frames_tells_the_module():
    assert "keras" in first_fix(
        "    from keras.engine import topology\nImportError: cannot import name 'topology'"
    )
