import numpy as np
import pytest

import ascemu
from ascemu import asc
from tests.lang.move.harness import refused


def launch(body, *args, blocks=1, chip="910B1", timing=False, **settings):
    with ascemu.Device(chip, timing=timing, **settings):
        return asc.jit(body)[blocks](*args)


def tensor_at(address):
    tensor = asc.GlobalTensor()
    tensor.set_global_buffer(address)
    return tensor


@pytest.mark.parametrize("fill", [asc.init_global_memory, asc.init_output])
@pytest.mark.parametrize("size", [0, 7, 70001])
def test_filling_gm_sets_exactly_that_many_elements(fill, size):
    def body(x):
        asc.TPipe()
        fill(tensor_at(x)[1:], size, 2.5)

    x = np.zeros(70010, np.float16)
    assert launch(body, x).diagnostics == []
    assert np.flatnonzero(x == 2.5).tolist() == list(range(1, size + 1))


def test_filling_gm_needs_free_ub():
    def body(x):
        asc.TPipe().init_buffer(asc.TBuf(), 192 * 1024)
        asc.init_global_memory(tensor_at(x), 8, 1)

    with refused("capacity", "needs some UB"):
        launch(body, np.zeros(8, np.float32))


def test_the_user_workspace_follows_the_librarys_part():
    def body(workspace):
        asc.set_sys_workspace(workspace)
        asc.write_gm_by_pass_dcache(asc.get_user_workspace(asc.get_sys_workspace()) + 3, 9)

    workspace = np.zeros((16 << 20) + 64, np.uint8)
    launch(body, workspace)
    assert np.flatnonzero(workspace).tolist() == [(16 << 20) + 3]
    with refused("out-of-bounds", "which has 64 bytes"):
        launch(body, np.zeros(64, np.uint8))


def test_a_tensor_list_gives_each_arrays_shape_and_data():
    seen = []

    def body(tensors):
        listed, desc = asc.ListTensorDesc(tensors), asc.TensorDesc()
        for index in range(listed.get_size()):
            listed.get_desc(desc, index)
            shape = [desc.get_shape(axis) for axis in range(desc.get_dim())]
            seen.append((desc.get_index(), shape, desc.get_data_obj().get_value(desc.get_data_obj().get_size() - 1)))
        listed.get_data_ptr(2, asc.half)

    with refused("out-of-bounds", "index is 2, but there are 2 tensors"):
        launch(body, [np.arange(6, dtype=np.float32).reshape(2, 3), np.arange(4, dtype=np.int16)])
    assert seen == [(0, [2, 3], 5.0), (1, [4], 3)]
    with refused("dtype", "launch with a list of arrays"):
        launch(body, np.zeros(4, np.float32))


def test_writes_past_the_cache_let_cores_share_a_line():
    def body(x):
        place = x + asc.get_block_idx()
        asc.write_gm_by_pass_dcache(place, asc.read_gm_by_pass_dcache(place) + 10)

    x = np.arange(4, dtype=np.int32)
    assert launch(body, x, blocks=4).diagnostics == []
    assert x.tolist() == [10, 11, 12, 13]
    with refused("dtype", "takes integers"):
        launch(body, np.zeros(1, np.float32))


def test_scalar_atomics_hand_out_tickets_without_a_race():
    tickets = []

    def body(x):
        tickets.append(asc.atomic_add(x, 2))
        asc.atomic_max(x + 1, asc.get_block_idx())
        asc.atomic_min(x + 2, 9 - asc.get_block_idx())
        asc.atomic_cas(x + 3, 7, 70)
        asc.atomic_cas(x + 4, 8, 80)
        asc.atomic_exch(x + 5, 5)

    x = np.uint32([0, 1, 7, 7, 7, 7])
    assert launch(body, x, blocks=4, chip="950").diagnostics == []
    assert sorted(tickets) == [0, 2, 4, 6]
    assert x.tolist() == [8, 3, 6, 70, 7, 5]
    with refused("not-modelled", "AtomicAdd does not exist on 910B .* 950 has it"):
        launch(body, x)
    with refused("dtype", "AtomicCas has no int32 form"):
        launch(body, x.astype(np.int32), chip="950")


@asc.jit
def count_under_a_lock(x):
    while asc.atomic_cas(x, 0, 1) != 0:
        pass
    asc.write_gm_by_pass_dcache(x + 16, asc.read_gm_by_pass_dcache(x + 16) + 1)
    asc.atomic_exch(x, 0)


def test_a_lock_made_of_atomics_orders_cores_and_hangs_if_never_released():
    x = np.zeros(32, np.uint32)
    with ascemu.Device("950", timing=False):
        assert count_under_a_lock[4](x).diagnostics == []
        assert x[16] == 4
        x[0] = 1
        with refused("deadlock"):
            count_under_a_lock[2](x)


def test_the_system_counter_ticks_at_50_mhz():
    ticks = []

    def body():
        ticks.append(asc.get_system_cycle())
        asc.scalar_work(185_000)  # 100 µs at 1850 MHz
        ticks.append(asc.get_system_cycle())

    launch(body, timing=True)
    assert ticks[1] - ticks[0] in (5000, 5001)


def test_printf_formats_as_c_does(capsys):
    launch(lambda: asc.printf("%d %5.2f %s %llu %x 100%%\n", -3, 2.5, "ok", np.uint64(2**63), -1))
    assert capsys.readouterr().out == "-3  2.50 ok 9223372036854775808 ffffffff 100%\n"
    with refused("dtype", "needs more than the 1 values"):
        launch(lambda: asc.printf("%d %d", 1))
    with refused("dtype", "%d cannot print 'a'"):
        launch(lambda: asc.printf("%d", "a"))


def test_dump_tensor_shows_memory_as_it_stands(capsys):
    def body(x):
        local = asc.LocalTensor(asc.half, asc.TPosition.VECIN, 64, 16)
        asc.data_copy(local, tensor_at(x), 16)
        asc.dump_tensor(local, 5, 3, asc.ShapeInfo([2, 2]))
        asc.dump_acc_chk_point(local, 6, 14, 2)
        asc.dump_tensor(local, 7, 17)

    with refused("out-of-bounds"):
        launch(body, np.arange(16, dtype=np.float16))
    where = "on AIV0 at test_system_calls.py:"
    first = body.__code__.co_firstlineno
    assert capsys.readouterr().out.splitlines()[:5] == [
        f"DumpTensor: desc=5, addr=0x40, data_type=float16, position=UB, dump_size=3, {where}{first + 3}",
        "[[0.000000,1.000000],",
        "[2.000000,-]]",
        f"DumpTensor: desc=6, addr=0x5c, data_type=float16, position=UB, dump_size=2, {where}{first + 4}",
        "[14.000000, 15.000000]",
    ]


def test_an_assertion_names_its_core_and_line():
    def body():
        asc.ascendc_assert(asc.get_block_idx() < 2, "block %d is one too many\n", asc.get_block_idx())

    launch(body, blocks=2)
    with pytest.raises(
        AssertionError, match=rf"block 2 is one too many on AIV2 at .*:{body.__code__.co_firstlineno + 1}"
    ):
        launch(body, blocks=3)
    with pytest.raises(AssertionError, match="Trap on AIV0"):
        launch(lambda: asc.trap())


def test_init_soc_state_ends_the_sticky_modes():
    def body(reset):
        asc.set_mask_count()
        asc.set_atomic_add(asc.half)
        if reset:
            asc.init_soc_state()

    assert [each.code for each in launch(body, False).diagnostics] == ["mode-leak"] * 2
    assert launch(body, True).diagnostics == []


def test_the_atomic_store_register_reads_back():
    seen = []

    def body():
        asc.set_store_atomic_config(asc.AtomicDtype.ATOMIC_F16, asc.AtomicOp.ATOMIC_SUM)
        seen.append(asc.get_store_atomic_config())

    launch(body)
    assert seen == [(2, 0)]
