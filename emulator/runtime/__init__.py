"""Devices and launches: the one place that knows every stage."""
