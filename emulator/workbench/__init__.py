"""Single instructions, outside a kernel: `Machine`, and what it shares with `run_instruction` and `ascemu isa show`."""
