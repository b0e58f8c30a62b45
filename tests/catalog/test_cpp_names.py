import pickle

import numpy as np
import pytest

import ascemu
from ascemu import AscendC, asc
from ascemu.AscendC import PIPE_V, QuePosition, half, sizeof
from ascemu.isa.fault import Fault

TILE = 128


@asc.jit
class KernelScale:
    """z = 2 * (x + y), as its C++ would read."""

    def __init__(self, x, y, z, length):
        self.length = length
        self.xGm, self.yGm, self.zGm = (AscendC.GlobalTensor(half) for _ in range(3))
        for tensor, address in ((self.xGm, x), (self.yGm, y), (self.zGm, z)):
            tensor.SetGlobalBuffer(address + length * AscendC.GetBlockIdx(), bufferSize=length)
        self.pipe = AscendC.TPipe()
        self.inQueue = AscendC.TQue(QuePosition.VECIN, 1)
        self.outQueue = asc.TQue(asc.TPosition.VECOUT, 1)
        self.pipe.InitBuffer(self.inQueue, 1, 2 * TILE * sizeof(half))
        self.pipe.InitBuffer(self.outQueue, 1, TILE * sizeof(half))

    def Process(self):
        copyParams = AscendC.DataCopyExtParams(blockCount=1)
        copyParams.blockLen = self.length * sizeof(half)
        local = self.inQueue.AllocTensor(half)
        AscendC.DataCopyPad(local, self.xGm, copyParams, AscendC.DataCopyPadExtParams(half, isPad=False))
        AscendC.DataCopyPad(local[TILE], self.yGm, dataCopyParams=copyParams)
        self.inQueue.EnQue(local)
        local, out = self.inQueue.DeQue(half), self.outQueue.AllocTensor(half)
        strides = AscendC.BinaryRepeatParams(src1RepStride=8)
        AscendC.Add(out, local, local[TILE], mask=self.length, repeatTime=1, repeatParams=strides)
        AscendC.PipeBarrier(PIPE_V)
        if AscendC.ASCEND_IS_AIV:
            AscendC.Muls(dstLocal=out, srcLocal=out, scalarValue=half(2), calCount=self.length)
        self.inQueue.FreeTensor(local)
        self.outQueue.EnQue(out)
        AscendC.DataCopyPad(self.zGm, self.outQueue.DeQue(half), copyParams)
        self.outQueue.FreeTensor(out)


@asc.jit(kernel_type=AscendC.KernelType.AIV_ONLY)
def scale(x: AscendC.GM_ADDR, y: AscendC.GM_ADDR, z: AscendC.GM_ADDR, length: int):
    KernelScale(x, y, z, length).Process()


def test_a_kernel_ported_line_by_line_runs():
    x, y, z = np.random.default_rng(0).standard_normal((3, 300)).astype(np.float16)
    with ascemu.Device(timing=False):
        assert scale[3](x, y, z, 100).diagnostics == []
    assert (z == (x + y) * 2).all()


def test_a_diagnostic_points_at_the_kernels_line():
    x = np.zeros(300, np.float16)
    with ascemu.Device(timing=False), pytest.raises(ascemu.KernelError) as caught:
        scale[4](x, x, x.copy(), 100)
    assert caught.value.diagnostics[0].locations[0].text.startswith("AscendC.DataCopyPad(local, self.xGm")


@pytest.mark.parametrize(
    ("cpp", "python"),
    [
        ("And", "bitwise_and"),
        ("Not", "bitwise_not"),
        ("TransDataTo5HD", "trans_data_to_5hd"),
        ("GetSFFValue", "get_sff_value"),
        ("IBSet", "ib_set"),
        ("SetHF32Mode", "set_hf32_mode"),
        ("GetTPipePtr", "get_tpipe_ptr"),
        ("ReadGmByPassDCache", "read_gm_by_pass_dcache"),
    ],
)
def test_irregular_names_are_listed_and_lead_to_the_same_function(cpp, python):
    assert cpp in AscendC.__all__
    assert getattr(AscendC, cpp).__wrapped__ is getattr(asc, python)


def test_every_listed_name_exists_and_none_hides_a_builtin():
    names = {}
    exec("from ascemu.AscendC import *", names)
    assert set(AscendC.__all__) <= set(names)
    assert not {"float", "max", "range"} & set(names)


def test_an_unknown_name_gets_a_suggestion():
    with pytest.raises(AttributeError, match="did you mean 'DataCopyPad'"):
        _ = AscendC.DataCopyPadd


def test_structures_are_the_same_objects_under_both_spellings():
    params = AscendC.DataCopyParams(blockCount=2, srcGap=3)
    params.dstGap += 4
    assert params == asc.DataCopyParams(2, 0, 3, 4) == pickle.loads(pickle.dumps(params))
    assert isinstance(asc.DataCopyParams(), AscendC.DataCopyParams)
    assert asc.Nd2NzParams(dst_nz_c0_stride=7).dstNzC0Stride == 7
    with pytest.raises(AttributeError):
        params.blockLength = 1


def test_methods_are_aliases_that_cost_the_snake_case_names_nothing():
    assert asc.TQue.AllocTensor is asc.TQue.alloc_tensor
    assert asc.GlobalTensor.SetL2CacheHint.__wrapped__ is asc.GlobalTensor.set_l2_cache_hint
    assert not any(hasattr(kind, "__getattr__") for kind in (asc.LocalTensor, asc.TQue, asc.DataCopyParams))


def test_the_compilers_flag_intrinsics_name_two_pipes():
    def body(waits):
        AscendC.set_flag(AscendC.PIPE_MTE2, PIPE_V, AscendC.EVENT_ID1)
        if waits:
            AscendC.WaitFlag(AscendC.HardEvent.MTE2_V, 1)

    with ascemu.Device(timing=False):
        assert asc.jit(body)[1](True).diagnostics == []
        with pytest.raises(ascemu.KernelError, match="MTE2_V id 1 is still set"):
            asc.jit(body)[1](False)


def test_a_parameter_cannot_be_given_under_two_spellings():
    with pytest.raises(Fault, match="mean the same parameter"):
        AscendC.Adds(scalar=1, scalarValue=2)


def test_matmul_and_its_tiling_take_their_cpp_names():
    a, b = np.random.default_rng(0).integers(-4, 5, (2, 32, 32)).astype(np.float16)
    c = np.zeros((32, 32), np.float32)
    tiling = AscendC.TCubeTiling(usedCoreNum=1, M=32, N=32, Ka=32, Kb=32, baseM=32, baseN=32, baseK=32)
    tiling.singleCoreM = tiling.singleCoreN = tiling.singleCoreK = 32

    @asc.jit(kernel_type=asc.KernelType.AIC_ONLY)
    def multiply(*addresses):
        gm = [AscendC.GlobalTensor() for _ in addresses]
        for tensor, address in zip(gm, addresses, strict=True):
            tensor.SetGlobalBuffer(address)
        mm = AscendC.Matmul(*(AscendC.MatmulType(QuePosition.GM, AscendC.CubeFormat.ND, each.dtype) for each in gm))
        AscendC.REGIST_MATMUL_OBJ(AscendC.TPipe(), AscendC.GetSysWorkSpacePtr(), mm, tiling)
        mm.SetTensorA(gm[0])
        mm.SetTensorB(gm[1])
        mm.IterateAll(gm[2])
        mm.End()

    with ascemu.Device(timing=False):
        multiply[1](a, b, c)
    assert (c == a.astype(np.float32) @ b).all()


def test_basic_and_high_level_namesakes_are_told_apart_by_their_arguments():
    x, seen = (np.arange(16, dtype=np.float32) + 0.5) / 4, []

    def body(source, filled):
        AscendC.TPipe()
        gm, dst, src, work = (
            AscendC.GlobalTensor(),
            *(AscendC.LocalTensor("float", addr=512 * n, tile_size=128) for n in range(3)),
        )
        gm.SetGlobalBuffer(source)
        AscendC.DataCopy(src, gm, 16)
        AscendC.PipeBarrier(AscendC.PIPE_ALL)
        for call in (
            lambda: AscendC.ReduceSum(dst, src, work, 16),
            lambda: AscendC.ReduceSum(dst, src, [2, 8], True, pattern=AscendC.ReducePattern.AR),
            lambda: AscendC.ReduceSum(dst, src, [2, 8], True),
            lambda: AscendC.Ceil(dst, src, calCount=AscendC.Ceil(31, 2)),
        ):
            call()
            seen.append(dst.GetValue(0))
        gm.SetGlobalBuffer(filled)
        AscendC.Fill(gm, 3, 7)

    filled = np.zeros(4, np.int32)
    with ascemu.Device(timing=False):
        asc.jit(body)[1](x, filled)
    assert seen == [x.sum(), x[:8].sum(), x[:8].sum(), 1]
    assert filled.tolist() == [7, 7, 7, 0]


def test_asking_for_the_core_kind_makes_a_mixed_kernel():
    kinds = []
    with ascemu.Device(timing=False):
        asc.jit(lambda: kinds.append("cube" if AscendC.ASCEND_IS_AIC else "vector"))[1]()
    assert sorted(kinds) == ["cube", "vector", "vector"]
