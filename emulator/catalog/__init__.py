"""What is made from the language's declarations: the `AscendC` namespace, its stub and the API reference.

`python -m ascemu.catalog` writes the two files again.
"""
