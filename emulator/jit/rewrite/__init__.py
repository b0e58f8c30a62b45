"""The one pass over a marked function's syntax, which gives it the chip's arithmetic and pyasc's constructs.

`source` finds the text, `staging` tells run-time values from compile-time ones, `transform` rewrites the tree into
calls of `support`, and `marked` applies all that on first use. `reach` finds what a kernel calls.
"""
