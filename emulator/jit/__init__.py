"""The front end for kernels written in Python: the decorator, the rewriter, source lines and pyasc's dialect."""
