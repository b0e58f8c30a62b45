"""Help for testing kernels and instructions."""
