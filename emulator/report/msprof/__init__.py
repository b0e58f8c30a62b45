"""The CSV files of `msprof op`: writing ours, and reading those of a real board."""
