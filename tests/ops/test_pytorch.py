import importlib
import sys
from dataclasses import replace

import pytest

import ascemu
from ascemu import kernels, ops

torch = pytest.importorskip("torch")
functional = torch.nn.functional


@pytest.fixture(autouse=True)
def seeded_and_registered():
    torch.manual_seed(0)
    ops.register_torch()


def test_a_call_runs_on_the_current_device():
    x, y = torch.randn(3, 100), torch.randn(100, 3).T
    with ascemu.Device("910B4"), ascemu.collect_reports() as reports:
        assert torch.equal(torch.ops.ascemu.add(x, y), x + y)
    assert [report.chip for report in reports] == ["910B4"]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_operators_match_torchs_own(dtype):
    x, gamma, beta = (torch.randn(shape).to(dtype) for shape in ((5, 77), 77, 77))
    wide = x.double(), gamma.double(), beta.double()
    ours = torch.ops.ascemu
    for actual, expected in (
        (ours.softmax(x), wide[0].softmax(-1)),
        (ours.layer_norm(x, gamma, beta), functional.layer_norm(wide[0], (77,), *wide[1:])),
        (ours.rms_norm(x, epsilon=0.1), functional.rms_norm(wide[0], (77,), eps=0.1)),
        (ours.gelu(x, "none"), functional.gelu(wide[0])),
        (ours.reduce_sum(x, 0, True), wide[0].sum(0, keepdim=True)),
        (ours.transpose(x), x.T),
        (ours.chunk_cat([x, gamma], 0, 3), torch._chunk_cat([x, gamma], 0, 3)),
    ):
        torch.testing.assert_close(actual, expected.to(dtype))


@pytest.mark.filterwarnings("ignore:ComplexHalf")
@pytest.mark.parametrize("dtype", [torch.complex64, torch.complex32])
def test_complex_tensors(dtype):
    x = torch.tensor([1 + 2j, 3 - 1j]).to(dtype)
    product = torch.ops.ascemu.complex_mul(x, x.conj())
    assert product.dtype == dtype
    assert product.to(torch.complex64).tolist() == [5, 10]


def test_shapes_are_inferred_without_running():
    tensors = [torch.empty(shape, dtype=torch.float16, device="meta") for shape in ((5, 3), (7,))]
    with ascemu.collect_reports() as reports:
        output = torch.ops.ascemu.chunk_cat(tensors, num_chunks=2, out_dtype=torch.float32)
    assert (output.shape, output.dtype, output.device.type, reports) == ((2, 13), torch.float32, "meta", [])


def test_torchs_own_check_of_a_custom_operator():
    arguments = (torch.randn(50), torch.randn(3), 2.0)
    outcomes = torch.library.opcheck(
        torch.ops.ascemu.pulse_conv, arguments, test_utils=("test_schema", "test_faketensor")
    )
    assert set(outcomes.values()) == {"SUCCESS"}


def test_a_refusal_keeps_its_status():
    with pytest.raises(ops.OperatorError, match="ACLNN_ERR_PARAM_INVALID"):
        torch.ops.ascemu.add_dynamic(torch.ones(3), torch.ones(3))


def test_later_registrations_appear_and_can_be_replaced():
    attributes = [
        ops.Attribute("mode", "string", 'a"b'),
        ops.Attribute("sizes", "list_int"),
        ops.Attribute("limit", "float", float("inf")),
        ops.Attribute("table", "list_list_int", [[1]]),
    ]
    seen = []
    for model, expected in ((kernels.softmax, [[0.5, 0.5]]), (kernels.transpose, [[0], [0]])):
        prototype = replace(model.prototype, name="mine", attributes=[*attributes, *model.prototype.attributes])
        own = model.prototype.attributes[0].name

        def infer(model=model, own=own, **all):
            seen.append(all)
            return model.infer(all["x"], all[own])

        ops.register(replace(model, prototype=prototype, infer=infer))
        assert torch.ops.ascemu.mine(torch.zeros(1, 2), sizes=3).tolist() == expected
    assert [seen[0][each.name] for each in attributes] == ['a"b', [3], float("inf"), [[1]]]


def test_importing_the_torch_module_defines_operators(monkeypatch):
    monkeypatch.delitem(sys.modules, "ascemu.torch", raising=False)
    importlib.import_module("ascemu.torch")
    ops.register(replace(kernels.add, prototype=replace(kernels.add.prototype, name="add_by_import")))
    assert torch.ops.ascemu.add_by_import(torch.ones(2), torch.ones(2)).tolist() == [2, 2]
