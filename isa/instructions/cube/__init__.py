"""The cube core: loads into its fractal layouts, Mmad, and Fixpipe."""
