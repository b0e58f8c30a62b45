"""The one pass over a marked function's syntax, which gives it the chip's arithmetic and pyasc's constructs.

`source` finds the text, `staging` tells run-time values from compile-time ones by the rules in `kinds`, `transform`
rewrites the tree into calls of `support`, and `marked` applies all that on first use. Where there is no text, `flow`
and `sourceless` do the same to the bytecode. `reach` finds what a kernel calls.
"""
