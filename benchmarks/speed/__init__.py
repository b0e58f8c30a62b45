"""How fast the emulator is, as ratios to baselines measured in the same run."""
