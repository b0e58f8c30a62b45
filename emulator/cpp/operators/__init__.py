"""Operator projects as they ship: op_host/ and op_kernel/. docs/operator-projects.md says how they are run."""
