"""What mypy makes of a user's file, away from the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from ascemu import AscendC, asc
from ascemu.catalog.stub import SELF_DESCRIBED
from ascemu.lang.cpp_names import method_names

pytest.importorskip("mypy")

README = (Path(__file__).parents[2] / "README.md").read_text("utf-8")
IMPORTS = "from ascemu import AscendC, asc\nt, gm, queue = asc.LocalTensor(), asc.GlobalTensor(), asc.TQue()\n"
PORTED = """
def process(pipe: AscendC.TPipe, x: AscendC.GM_ADDR) -> None:
    gm.SetGlobalBuffer(x + AscendC.GetBlockIdx())
    pipe.InitBuffer(queue, 2, 128 * AscendC.sizeof(AscendC.half))
    local = queue.AllocTensor(AscendC.half)
    params = AscendC.DataCopyExtParams(blockCount=1)
    params.blockLen = 256
    AscendC.DataCopyPad(local, gm, params)
    AscendC.DataCopy(local, gm[128], (1, 8, 0, 0))
    queue.EnQue(local)
    local = queue.DeQue(AscendC.half)
    if AscendC.ASCEND_IS_AIV:
        AscendC.Adds(local, local, scalarValue=1, mask=64, repeatTime=1, repeatParams=AscendC.UnaryRepeatParams())
    AscendC.Add(AscendC.half, local, local, local, 128)
    AscendC.Exp(local, local, 128)
    asc.exp(local, local, 64, 1, asc.UnaryRepeatParams())
    asc.tanh(local.ReinterpretCast(AscendC.float), t, 128)
    AscendC.PipeBarrier(AscendC.PIPE_V)
    queue.FreeTensor(local)

process(AscendC.GetTPipePtr(), gm.GetPhyAddr())
"""
WRONG = [
    'asc.add("no", 3)',
    "asc.dta_copy(t)",
    'AscendC.DataCopy("no")',
    "queue.enque(3)",
    "queue.EnQue(3)",
    "asc.adv.tan_h(t, t)",
    "asc.add(t, t, t, cont=8)",
    "AscendC.dAtAcOpY(t, gm, 8)",
    "AscendC.DataCopyParams(blockLength=1)",
]
NAMES = [
    *(f"asc.{name}" for name in asc.__all__ if name != "ConstExpr"),  # which stands for its argument
    *(f"asc.adv.{name}" for name in asc.adv.__all__),
    *(f"AscendC.{name}" for name in AscendC.__all__ if name != "ConstExpr"),
    *(f"cast(asc.{kind.__name__}, None).{name}" for kind in SELF_DESCRIBED for name in method_names(kind)),
]
FILES = {
    "readme": re.search(r"```python\n(.*?)```", README, re.DOTALL)[1],
    "ported": IMPORTS + PORTED,
    "wrong": IMPORTS + "\n".join(WRONG),
    "names": "from typing import cast\n" + IMPORTS + "\n".join(f"reveal_type({name})" for name in NAMES),
}
# The language's signatures name none of these, and they would take most of the time.
SETTINGS = """
[mypy]
check_untyped_defs = True
[mypy-numba.*,llvmlite.*,torch.*,plotly.*,pandas.*,optuna.*,dask.*,distributed.*,IPython.*,rich.*,pytest.*,scipy.*]
follow_imports = skip
"""


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    """For each file, mypy's (severity, source line, message)."""
    folder = tmp_path_factory.mktemp("user")
    (folder / "mypy.ini").write_text(SETTINGS)
    for name, text in FILES.items():
        (folder / f"{name}.py").write_text(text, "utf-8")
    done = subprocess.run([sys.executable, "-m", "mypy", "."], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    found = {name: [] for name in FILES}
    for name, line, severity, message in re.findall(r"^(\w+)\.py:(\d+): (\w+): (.*)", done.stdout, re.MULTILINE):
        found[name].append((severity, FILES[name].splitlines()[int(line) - 1], message))
    return found


@pytest.mark.parametrize("name", ["readme", "ported"])
def test_a_correct_kernel_is_accepted(findings, name):
    assert findings[name] == []


def test_each_wrong_call_is_rejected(findings):
    assert list(dict.fromkeys(line for severity, line, _ in findings["wrong"] if severity == "error")) == WRONG


def test_every_name_has_a_type(findings):
    assert len(findings["names"]) >= len(NAMES)
    assert [each for each in findings["names"] if each[0] == "error" or each[2].endswith('"Any"')] == []
