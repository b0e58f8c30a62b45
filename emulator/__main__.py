"""`python -m ascemu` is the `ascemu` command."""

from ascemu.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
