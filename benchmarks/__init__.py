"""Measurements of the emulator: against real chips, and for speed."""
