"""Write the stub and the reference again. Run it at the top of a checkout."""

from pathlib import Path

from ascemu.catalog.reference import page
from ascemu.catalog.stub import stub

FILES = {Path("emulator/AscendC.pyi"): stub, Path("docs/api.md"): page}

if __name__ == "__main__":
    if not all(path.parent.is_dir() for path in FILES):
        raise SystemExit("run this at the top of ascemu's checkout, beside emulator/ and docs/")
    for path, generate in FILES.items():
        path.write_text(generate(), "utf-8")
