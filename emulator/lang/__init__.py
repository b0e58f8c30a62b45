"""The kernel language. Each call becomes instruction records; `ascemu.asc` is its public face."""
