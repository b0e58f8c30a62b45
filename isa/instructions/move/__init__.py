"""Copies among GM, UB and L1."""
