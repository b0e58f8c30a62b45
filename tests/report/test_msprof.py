import contextlib
import csv
import random

import pytest

from ascemu import InputError, Report
from ascemu.report.msprof.reading import Measured, read_msprof
from tests.report.samples import STORED, mixed_report, run_stream

BASIC = "Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim\nadd_custom_0,vector,1234.500000,2,NA\n"
PIPES = (
    "block_id,sub_block_id,aic_time(us),aiv_time(us),aiv_total_cycles\n"
    "0,vector0,NA,1.250000,2250\n1,vector0,NA,2.750000,4950\n"
)
FIGURES = {"Task Duration(us)": 1234.5, "Block Dim": 2, "aiv_time(us)": 2.0, "aiv_total_cycles": 3600}


def board(folder, basic=BASIC, pipes=PIPES, suffix="", encoding="utf-8"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"OpBasicInfo{suffix}.csv").write_bytes(basic.encode(encoding))
    (folder / f"PipeUtilization{suffix}.csv").write_bytes(pipes.encode(encoding))
    return folder


def rows(folder, name):
    with open(folder / f"{name}.csv", newline="") as file:
        return list(csv.DictReader(file))


def test_the_files_and_their_units(tmp_path):
    report = run_stream()
    report.save_msprof(tmp_path)
    widths = {path.stem: len(rows(tmp_path, path.stem)[0]) for path in tmp_path.glob("*.csv")}
    assert widths == {
        "OpBasicInfo": 9,
        "PipeUtilization": 48,
        "Memory": 38,
        "MemoryUB": 10,
        "MemoryL0": 12,
        "ArithmeticUtilization": 20,
        "ResourceConflictRatio": 18,
        "L2Cache": 24,
    }
    assert "not measured" in (tmp_path / "ESTIMATED.txt").read_text()
    (basic,) = rows(tmp_path, "OpBasicInfo")
    assert list(basic.values()) == ["stream", "vector", f"{report.cycles / 1850:.6f}", "2", *["NA"] * 3, "1850", "1850"]

    pipes, memory = rows(tmp_path, "PipeUtilization")[1], rows(tmp_path, "Memory")[1]
    assert (pipes["block_id"], pipes["sub_block_id"]) == ("1", "vector0")
    assert {value for name, value in pipes.items() if name.startswith("aic_") or "icache" in name} == {"NA"}
    seconds, copying = (float(pipes[name]) / 1e6 for name in ("aiv_time(us)", "aiv_mte2_time(us)"))
    assert int(pipes["aiv_total_cycles"]) == round(seconds * 1850e6)
    assert float(pipes["aiv_mte2_ratio"]) == pytest.approx(copying / seconds, rel=1e-4)
    assert float(pipes["aiv_mte2_active_bw(GB/s)"]) == pytest.approx(16384 / copying / 2**30, rel=1e-4)
    assert float(memory["aiv_gm_to_ub_bw(GB/s)"]) == pytest.approx(16384 / seconds / 2**30, rel=1e-4)
    assert float(memory["UB_to_GM_bw_usage_rate(%)"]) == pytest.approx(100 * 16384 / seconds / 2**30 / 186.8, rel=1e-4)
    assert (memory["GM_to_UB_datas(KB)"], memory["aiv_mte2_instructions"]) == ("16.000000", "4")
    assert rows(tmp_path, "ArithmeticUtilization")[0]["aiv_vec_fops"] == "4096"
    assert rows(tmp_path, "L2Cache")[0]["aiv_read_hit_rate(%)"] == "100.000000"


def test_a_mixed_launch(tmp_path):
    report = mixed_report()
    report.save_msprof(tmp_path)
    (basic,), cores = rows(tmp_path, "OpBasicInfo"), rows(tmp_path, "ArithmeticUtilization")
    assert (basic["Op Type"], int(basic["Mix Block Dim"])) == ("mix", 2 * report.blocks)
    assert [row["sub_block_id"] for row in cores] == ["cube0", "vector0", "vector1"] * report.blocks
    assert sum(int(row["aic_cube_fops"]) for row in cores[::3]) == 2 * 2 * 64 * 32 * 16
    assert (cores[0]["aiv_time(us)"], cores[1]["aic_time(us)"]) == ("NA", "NA")


def test_a_name_is_no_formula(tmp_path):
    report = Report.load(STORED)
    report.kernel = '=SUM(1,"2")'
    report.save_msprof(tmp_path)
    assert rows(tmp_path, "OpBasicInfo")[0]["Op Name"] == "'" + report.kernel
    assert read_msprof(tmp_path).operator == report.kernel


def test_real_measurements_are_never_overwritten(tmp_path):
    report = Report.load(STORED)
    with pytest.raises(InputError, match="did not write"):
        report.save_msprof(board(tmp_path / "real"))
    assert (tmp_path / "real" / "OpBasicInfo.csv").read_text() == BASIC
    for _ in range(2):
        report.save_msprof(tmp_path / "ours")
    with pytest.raises(InputError, match="timing=True"):
        run_stream(timing=False).save_msprof(tmp_path / "ours")


@pytest.mark.parametrize(
    ("change", "encoding"),
    [
        (str, "utf-8"),
        (lambda text: text.replace("\n", "\r\n"), "utf-8-sig"),
        (lambda text: text.replace(",", "\t"), "utf-8"),
        (str.upper, "utf-8"),
        (lambda text: text.replace("(", "\uff08").replace("2", "\uff12"), "utf-8"),
        (lambda text: text + "Total,,,4.0,7200\n" * ("block_id" in text), "utf-8"),
        (lambda text: text.replace("\n", ",\n", 1), "utf-8"),
        (lambda text: text.replace("\n", ",\n") + ",,,,\n\n", "utf-8"),
        (lambda text: text.replace(",", ";"), "utf-8"),
        (lambda text: "sep=;\n" + text.replace(",", ";").replace(".", ",").replace("1234", "1.234"), "cp1252"),
        (lambda text: "My run, Monday\n\n" + text.replace("2250", '"2,250"').replace("NA", "N/A"), "utf-8"),
        (lambda text: text.replace(",", "\t, ").replace("(us)", " (µs)"), "utf-8"),
        (lambda text: "\n".join(",".join(["new", *line.split(",")[::-1]]) for line in text.splitlines()), "utf-8"),
    ],
)
def test_as_people_save_them(change, encoding, tmp_path):
    assert read_msprof(board(tmp_path, change(BASIC), change(PIPES), encoding=encoding)).figures == FIGURES


@pytest.mark.parametrize(
    ("basic", "pipes", "message"),
    [
        ("Op Name,Time\nadd,3\n", PIPES, r"lacks the column 'Task Duration\(us\)'"),
        (BASIC, "", "or 'block_id' and a core's figures"),
        (BASIC, PIPES.replace("2.750000", "fast"), r"line 3, aiv_time\(us\): 'fast' is neither"),
        (BASIC, PIPES.replace("2.750000", "2,75"), "line 3: 6 fields, but the header has 5"),
        (BASIC, PIPES[:-8], "line 3: 4 fields"),
        (BASIC, PIPES.replace("aic_time", "aiv_time"), "given twice"),
        ("Op Name;Task Duration(us)\nadd;1,234\n", PIPES, "may have a decimal mark or group thousands"),
    ],
)
def test_refusals(basic, pipes, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_msprof(board(tmp_path, basic, pipes))


def test_several_operators_and_launches(tmp_path):
    for launch, time in enumerate(("90.0", "11.0", "10.0")):
        board(tmp_path / "device0" / "Add" / str(launch), BASIC.replace("1234.500000", time), suffix="_20260101")
    board(tmp_path / "device0" / "Mul" / "0", BASIC.replace("add", "mul"))
    measured = read_msprof(tmp_path, hint="add_custom")
    assert (measured.launches, measured.figures["Task Duration(us)"]) == (3, 11)
    assert read_msprof(tmp_path, "MUL", hint="add_custom").figures == FIGURES
    with pytest.raises(InputError, match=r"add_custom_0, mul_custom_0.*--op"):
        read_msprof(tmp_path, hint="other")
    with pytest.raises(InputError, match="did you mean 'mul_custom_0'"):
        read_msprof(tmp_path, "mull_custom")


def test_a_whole_models_summary(tmp_path):
    text = 'Op Name,Task Duration(us),Input Shapes,aic_mac_time(us)\nMatMul,8.5\t,"2,3;3,4",4.25\nAdd,2.0,"2,4",N/A\n'
    (tmp_path / "op_summary_1.csv").write_text(text)
    assert read_msprof(tmp_path, "matmul").figures == {"Task Duration(us)": 8.5, "aic_cube_time(us)": 4.25}


@pytest.mark.parametrize("header", ["Op Name,OP Type,Task Duration(us)", "Name,Type,Duration(us)"])
@pytest.mark.parametrize("name", ["baseline.csv", "OpBasicInfo.csv", "kernel_details.csv"])
def test_a_table_is_known_by_its_columns(header, name, tmp_path):
    (tmp_path / name).write_text(f"{header}\n,,us\nfill,Fill,900\nadd,Add,6\nadd,Add,6.25\nadd,Add,7.5\n")
    (tmp_path / "op_statistic.csv").write_text("OP Type,Count,Total Time(us)\nAdd,3,19.75\n")
    for path in (tmp_path, tmp_path / name):
        assert read_msprof(path, hint="add") == Measured("add", 3, {"Task Duration(us)": 6.25})


def test_the_cores_of_two_runs_are_not_averaged(tmp_path):
    (board(tmp_path) / "before.csv").write_text(PIPES.replace("1.25", "9.25"))
    with pytest.raises(InputError, match="mixes the files of several launches"):
        read_msprof(tmp_path)


def test_damaged_files_are_refused_or_give_sane_figures(tmp_path):
    chance, read = random.Random(0), 0
    for _ in range(400):
        data = bytearray(PIPES.encode())
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(data))
            data[at : at + chance.randint(0, 3)] = chance.choice(
                [b"", b",", b";", b'"', b"\n", b"\0", b"\xff", b"e99", b"-"]
            )
        (tmp_path / "PipeUtilization.csv").write_bytes(data)
        with contextlib.suppress(InputError):
            assert all(0 <= value < 1e200 for value in read_msprof(tmp_path).figures.values())
            read += 1
    assert 20 < read < 380
