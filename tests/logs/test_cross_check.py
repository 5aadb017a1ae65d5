from envdoctor.findings import Finding, Fix
from envdoctor.logs import explain_text
from envdoctor.logs.cross_check import cross_check


def cross_checked(log, *checked):
    return cross_check(explain_text(log), checked).findings[0]


def test_a_check_finding_chooses_among_the_causes():
    fix = Fix("Take /opt/stubs off LD_LIBRARY_PATH.")
    finding = cross_checked(
        "CUDA error 35",
        Finding("driver.stub-library", "error", "libcuda is a stub", fixes=(fix,)),
    )
    assert (finding.id, finding.summary, finding.fixes) == (
        "driver.stub-library",
        "libcuda is a stub",
        (fix,),
    )
    assert finding.evidence[0] == "line 1: CUDA error 35"
    assert not any("Possible cause" in line for line in finding.evidence)


def test_an_unrelated_check_finding_leaves_the_causes_open():
    finding = cross_checked("CUDA error 35", Finding("python.numpy-abi", "error", "numpy"))
    assert finding.id == "driver.too-old"
    assert sum("Possible cause" in line for line in finding.evidence) == 3
    assert any("did not find this here" in line for line in finding.evidence)


def test_a_passing_smoke_test_points_at_the_application():
    finding = cross_checked(
        "Error Code 1: Cask (x)", Finding("tensorrt.smoke-passed", "info", "TensorRT works")
    )
    causes = [line for line in finding.evidence if "Possible cause" in line]
    assert finding.id == "tensorrt.cask"
    assert "CUDA context" in causes[0]
    assert not any("another architecture" in line for line in causes)


def test_a_confirmed_fault_takes_the_fix_for_this_environment():
    fix = Fix("Add the folder.", "export LD_LIBRARY_PATH=/opt/lib")
    found = Finding(
        "loader.missing-library",
        "warning",
        "libfoo.so.1 is off the path",
        fixes=(fix,),
        files=("libfoo.so.1",),
    )
    finding = cross_checked("libfoo.so.1: cannot open shared object file", found)
    assert (finding.severity, finding.fixes) == ("error", (fix,))


def test_another_missing_library_confirms_nothing():
    found = Finding("loader.missing-library", "error", "libbar.so.2 is missing", fixes=(Fix("Install bar."),))
    finding = cross_checked("libfoo.so.1: cannot open shared object file", found)
    assert not any("Confirmed" in line for line in finding.evidence)
