"""What each instruction means: its operands, limits, bytes touched, cost class and compiled loop."""
