"""Instructions as text. `syntax` reads and writes lines, and `encoding` relates a line to a record."""
