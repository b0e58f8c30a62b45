"""The checker: races, misuse of buffers, uninitialised data and stale scalar caches, all found by ordering."""
