import json
from pathlib import Path

import numpy as np
import pytest

PROGRAM = "mov.f32 ub[0], gm[0] count=8\nset_flag MTE2_V 0\nwait_flag MTE2_V 0\nvmuls.f32 ub[32], ub[0] 3 count=8\n"


def test_show_gives_keywords_that_can_be_passed_and_a_worked_example(command):
    status, out, _ = command("isa show vadd")
    assert status == 0
    assert "repeat=0..255" in out and "mask_low" not in out
    assert "vadd.f16 ub[0], ub[0x1000], ub[0x2000] mask=4 repeat=1" in out
    rows = [line.split() for line in out.splitlines()[-3:]]
    assert rows == [["src0", *"12345678"], ["src1", *"87654321"], ["dst", *"99990000"]]


def test_show_draws_the_lanes_and_blocks(command):
    out = command("isa show vadd.f32 mask=10 repeat=2 src0_blk_stride=2 src1_rep_stride=0").out
    assert [" ".join(line.split()) for line in out[out.index("src0 (") :].splitlines()] == [
        "src0 (float32, read)",
        "block 0 ######## repeat 0, lanes 0-7",
        "block 2 ##...... repeat 0, lanes 8-9",
        "block 8 ######## repeat 1, lanes 0-7",
        "block 10 ##...... repeat 1, lanes 8-9",
        "src1 (float32, read)",
        "block 0 ######## repeats 0-1, lanes 0-7",
        "block 1 ##...... repeats 0-1, lanes 8-9",
    ]


@pytest.mark.parametrize("text", [PROGRAM, "\ufeff" + PROGRAM.replace("\n", " \r\n").upper().replace("COUNT", "count")])
def test_run_writes_runs_and_reads(command, text):
    Path("triple.s").write_bytes(text.encode())
    np.save("x.npy", np.arange(8, dtype=np.float32))
    status, out, _ = command("isa run triple.s --write gm[0]=x.npy --read ub[32]:f32:3 --json r.json")
    assert status == 0
    assert "# triple.s:4:" in out and out.endswith("ub[32]:f32:3 = 0.0 3.0 6.0\n")
    assert f"{json.loads(Path('r.json').read_text())['cycles']:,} cycles" in out


@pytest.mark.parametrize(
    ("text", "options", "status", "words"),
    [
        (PROGRAM.replace("vmuls", "vmulz"), "", 2, "p.s, line 4: unknown mnemonic 'vmulz'"),
        (PROGRAM.replace("set_flag", "# set_flag"), "", 1, "p.s:3"),
        (PROGRAM, "--read ub[0]", 2, "--read takes an address, a type and a count"),
        (PROGRAM, "--write gm[0]=absent.npy", 2, "cannot read absent.npy"),
    ],
)
def test_run_names_the_cause_of_a_failure(command, text, options, status, words):
    Path("p.s").write_text(text)
    ending = command(f"isa run p.s {options}")
    assert ending.status == status and words in ending.err


def test_run_disassembles_a_launch(command):
    out = command("run add --shape 4096 --cores 2 --disassemble --disassemble-core 1").out
    assert "core AIV1" in out and "vadd.f" in out and "# add.py:" in out
