import importlib
import sys
from dataclasses import replace

import pytest

import ascemu
from ascemu import kernels, ops
from ascemu.ops.tensors import each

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


def example_call(name):
    """A small call of a library operator, and which of its inputs start with the batch."""
    operator = getattr(kernels, name)
    shape = [min(size, 12) for size in operator.example.shape]
    inputs = operator.make_inputs(
        [5, *shape[1:]] if len(shape) > 1 else [5, 12], "float16" if name == "matmul" else None
    )
    tensors = [each(torch.from_numpy, value) for value in inputs]
    return getattr(torch.ops.ascemu, name), tensors, operator.example.attributes


@pytest.mark.parametrize("name", [name for name in kernels.__all__ if name != "chunk_cat"])
def test_export_keeps_the_batch_symbolic(name):
    function, tensors, attributes = example_call(name)

    class Network(torch.nn.Module):
        def forward(self, tensors):
            return function(*tensors, **attributes)

    batch = torch.export.Dim("batch")
    axes = [{0: batch} if tensor is not None and len(tensor) == 5 else None for tensor in tensors]
    program = torch.export.export(Network(), (tensors,), dynamic_shapes=(axes,))
    fewer = [tensor[:3] if axis else tensor for tensor, axis in zip(tensors, axes, strict=True)]
    assert torch.equal(program.module()(fewer), function(*fewer, **attributes))


def test_one_compilation_serves_every_size():
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    def network(x):
        return torch.ops.ascemu.chunk_cat([torch.ops.ascemu.add(x, x)], 0, 2)

    compiled = torch.compile(network, backend=backend, fullgraph=True, dynamic=True)
    for size in (5, 6, 9, 40):
        x = torch.randn(size)
        assert torch.equal(compiled(x), torch._chunk_cat([x + x], 0, 2))
    assert len(graphs) == 1


def test_inference_that_needs_plain_sizes_still_compiles():
    prototype = replace(kernels.add.prototype, name="hashing")
    ops.register(replace(kernels.add, prototype=prototype, infer=lambda x, y: {x.shape, y.shape}.pop()))
    compiled = torch.compile(lambda x: torch.ops.ascemu.hashing(x, x), backend="eager", fullgraph=True, dynamic=True)
    assert [compiled(torch.ones(size)).sum() for size in (3, 4)] == [6, 8]


def test_an_operator_in_place():
    tensors = [ops.Tensor(name, "float32") for name in ("x", "y")]
    prototype = ops.Prototype("add_to", tensors, tensors[:1], [ops.Attribute("轴", "int", 0)])
    ops.register(replace(kernels.add, prototype=prototype))
    x = torch.ones(8)
    assert torch.ops.ascemu.add_to(x, torch.ones(8)).tolist() == x.tolist() == [2] * 8
    outcomes = torch.library.opcheck(torch.ops.ascemu.add_to, (x, torch.ones(8)), test_utils="test_schema")
    assert set(outcomes.values()) == {"SUCCESS"}


def test_the_npu_backend_gives_torch_its_device():
    with ascemu.compat.pyasc():
        from asc.runtime import config

        config.set_platform(config.Backend.NPU)
        x = torch.ones(8, device="npu")
        for y in (torch.ones(8).to("npu:0"), torch.ones(8).npu(), torch.ones(8, device=torch.device("npu", 0))):
            assert kernels.add(x, y).tolist() == [2] * 8
        assert torch.nn.Linear(8, 2).to("npu")(x).shape == (2,)
        torch.npu.synchronize()
    with pytest.raises(RuntimeError, match="npu"):
        torch.ones(8, device="npu")
