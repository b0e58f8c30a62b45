"""The host functions, against the figures that CANN 9.1.0's own give for Atlas A2."""

import pytest

import ascemu
from ascemu import AscendC, asc
from ascemu.asc.lib import host

adv = asc.adv


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("GetTanhMaxMinTmpSize", ([1024], 2, False), (8192, 1024)),
        ("GetErfMaxMinTmpSize", ([4, 100], 4, False), (4800, 768)),
        ("GetSinMaxMinTmpSize", ([1024], 4, True), (8192, 512)),
        ("GetLgammaTmpBufferFactorSize", (2,), (13, 0)),
        ("GetGeluMinTmpSize", ([4096], 4), 768),
        ("GetGeluMaxMinTmpSize", ([4096], 2), (49152, 768)),
        ("GetPowerMaxMinTmpSize", ([512], [1], False, 4, False), (10496, 1536)),
        ("GetSoftMaxMaxTmpSize", ([16, 128], 2, False), 13312),
        ("GetSoftMaxFlashV2MinTmpSize", ([16, 1024], 2, 4, True, True, False), 37120),
        ("GetSoftMaxGradMinTmpSize", ([16, 128], 4, True, False), 800),
        ("GetLayerNormMaxMinTmpSize", ([2, 3, 256, 250], 2, False), (18496, 3136)),
        ("GetLayerNormMaxMinTmpSize", ([6, 250], 2, False, True, False), (18464, 4128)),
        ("GetGroupNormMaxMinTmpSize", ([2, 8, 3, 3], 2, False, 2), (3136, 832)),
        ("GetSumMaxMinTmpSize", (8192, 4, False), (512, 512)),
        ("GetMeanMaxMinTmpSize", (1000, 2, 4, False), (4064, 4064)),
        ("GetReduceSumMaxMinTmpSize", ([8, 300], 0, 0, True, False), (8192, 8192)),
        ("GetCumSumMaxMinTmpSize", ([40, 64], 2, True, False), (18432, 6144)),
        ("GetSelectMaxMinTmpSize", ([8, 48], [1], 2, [8, 64], 1, False), (1664, 1664)),
        ("GetAscendDequantMaxMinTmpSize", ([4, 64], 4), (1568, 800)),
    ],
)
def test_temporary_sizes(name, arguments, expected):
    assert getattr(AscendC, name)(*arguments) == expected


def test_softmax_is_split_into_equal_basic_blocks():
    host.softmax_tiling_func((96, 256), 4, 100_000, tiling := adv.SoftmaxTiling())
    assert (tiling.split_m, tiling.range_m, tiling.tail_m, tiling.reduce_size) == (48, 2, 0, 384)
    assert host.is_basic_block_in_softmax(tiling, 4)


def test_a_kernel_can_make_the_tiling_of_flash_attention():
    host.softmax_flash_v2_tiling_func((40, 96), 2, 4, 8192, tiling := adv.SoftmaxTiling(), True)
    assert tiling.split_m == 8
    assert adv.softmax_flash_v2_tiling((40, 96, 40, 96), 2, 4, 8192, True) == tiling


def test_a_norm_is_tiled_by_rows():
    assert host.get_rms_norm_tiling_info((2, 10, 512), (2, 10, 500), 16384, 2, tiling := adv.RmsNormTiling())
    assert (tiling.main_bs_length, tiling.loop_round, tiling.tail_bs_length) == (3, 6, 2)
    assert tiling.reciprocal_of_h_length == pytest.approx(1 / 500)
    assert not host.get_rms_norm_tiling_info((2, 10, 512), (2, 10, 500), 4096, 2, tiling)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: host.get_tanh_max_min_tmp_size([8], 3), "2 or 4 bytes, not 3"),
        (lambda: host.get_tanh_max_min_tmp_size([0], 4), "positive sizes"),
        (lambda: host.get_group_norm_max_min_tmp_size((1, 6, 4, 4), 4, False, 4), "6 channels do not divide"),
        (lambda: host.softmax_tiling_func((8, 64), 4, 256, adv.SoftmaxTiling()), "at least 544 bytes"),
        (lambda: host.softmax_tiling_func((8, 64), 4, 4096, adv.PadTiling()), "must be a SoftmaxTiling"),
    ],
)
def test_bad_arguments_are_named(use, message):
    with pytest.raises(ascemu.InputError, match=message):
        use()
