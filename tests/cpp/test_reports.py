import numpy as np

from ascemu import cpp
from tests.cpp.support import KERNELS, marked


def test_a_report_names_a_helpers_callers_and_the_buffers(cxx):
    report = cpp.load(KERNELS / "helpers.cpp").with_helpers[1](np.zeros(16384, np.float32))
    (line,) = (each for each in report.profile.lines if each.where.line == marked("helpers.cpp", "fetch")[1])
    stacks = [[(where.file, where.line) for where in call.callers] for call in line.calls]
    assert stacks == [[marked("helpers.cpp", mark), marked("helpers.cpp", "both")] for mark in ("large", "small")]
    assert [each.name for each in report.profile.memories["UB"].buffers] == ["tiles"]
    assert report.arguments == {"x": "float32[16384]"}
