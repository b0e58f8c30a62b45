import pickle
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest

import ascemu
from ascemu import asc


@asc.jit
def fill(out, n):
    z = asc.GlobalTensor()
    z.set_global_buffer(out + asc.get_block_idx() * 8)
    local = asc.LocalTensorAuto(out.dtype, 8)
    asc.duplicate(local, n // 2, 8)
    asc.data_copy(z, local, 8)


def filled(kernel):
    out = np.zeros(16, np.int32)
    kernel[2, "a stream"](out, n=7)
    return out.tolist()


def cube_work():
    asc.LocalTensor(asc.half, asc.TPosition.A1, 0, 256)


class VectorWork:
    def process(self):
        asc.LocalTensor(asc.half, asc.TPosition.VECIN, 0, 256)


class Derived(VectorWork):
    def on_the_cube(self):
        cube_work()


WORKERS = {"cube": cube_work}


def imports_late():
    from ascemu import asc as language

    return language.mmad


@pytest.mark.parametrize(
    ("body", "options", "expected"),
    [
        (lambda: None, {}, "AIV_ONLY"),
        (lambda: Derived().process(), {}, "AIV_ONLY"),
        (lambda: cube_work(), {}, "AIC_ONLY"),
        (lambda: Derived().on_the_cube(), {}, "AIC_ONLY"),
        (lambda: WORKERS["cube"](), {}, "AIC_ONLY"),
        (lambda: imports_late(), {}, "AIC_ONLY"),
        (lambda: (cube_work(), Derived().process()), {}, "MIX_AIC_1_2"),
        (lambda: (ascemu.AscendC.Mmad, ascemu.AscendC.Add), {}, "MIX_AIC_1_2"),
        (lambda: asc.ascend_is_aiv(), {}, "MIX_AIC_1_2"),
        (lambda: asc.adv.Matmul, {}, "MIX_AIC_1_2"),
        (lambda: asc.adv.Matmul, {"matmul_cube_only": True}, "AIC_ONLY"),
        (lambda: asc.adv.TCubeTiling, {}, "AIV_ONLY"),
        (lambda: cube_work(), {"kernel_type": asc.KernelType.MIX_AIC_1_1}, "MIX_AIC_1_1"),
    ],
)
def test_the_kernel_type_follows_from_what_it_names(body, options, expected):
    assert asc.jit(**options)(body)[1]().kernel_type == expected
    assert asc.jit(body)[1](**options).kernel_type == expected


def test_inference_follows_functions_passed_as_arguments():
    assert asc.jit(lambda work: work())[1](cube_work).kernel_type == "AIC_ONLY"


def test_options_of_pyascs_compiler_are_accepted_and_a_parameter_keeps_its_name():
    seen = []

    @asc.jit(always_compile=True, opt_level=2)
    def kernel(debug):
        seen.append(debug)

    kernel[1](debug=5, verify_sync=True)
    assert seen == [5]


def test_a_launch_keyword_overrides_the_decorator():
    with pytest.raises(ascemu.KernelError, match="race"):
        fill[1](np.zeros(8, np.int32), 7, insert_sync=False)


@pytest.mark.parametrize(
    ("mark", "message"),
    [
        (lambda: asc.jit(auto_synch=True), "auto_sync"),
        (lambda: asc.jit(kernel_type="MIX"), "kernel type"),
        (lambda: asc.jit(asc.KernelType.AIC_ONLY), "by keyword"),
    ],
)
def test_bad_options_are_named(mark, message):
    with pytest.raises(ascemu.InputError, match=message):
        mark()


def test_an_importable_kernel_pickles_by_name():
    assert pickle.loads(pickle.dumps(fill)) is fill


def test_a_local_kernel_and_its_class_travel_by_value():
    @asc.jit
    class Halver:
        def half(self, n):
            return (n - 1).ceildiv(2)

    @asc.jit(insert_sync=True)
    def kernel(out, n):
        fill(out, Halver().half(n) * 2)

    assert filled(cloudpickle.loads(cloudpickle.dumps(kernel))) == [3] * 16
    assert filled(kernel) == filled(cloudpickle.loads(cloudpickle.dumps(kernel))) == [3] * 16


def test_a_scripts_kernel_goes_to_a_process_that_lacks_the_script(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import cloudpickle, pickle, sys\nfrom ascemu import asc\n"
        "@asc.jit\ndef half(n):\n    return (n - 1).ceildiv(2)\n"
        "assert pickle.loads(pickle.dumps(half))(7) == 3\n"
        "sys.stdout.buffer.write(cloudpickle.dumps(half))\n"
    )
    sent = subprocess.run([sys.executable, script], capture_output=True, check=True).stdout
    script.unlink()
    assert pickle.loads(sent)(9) == 4
