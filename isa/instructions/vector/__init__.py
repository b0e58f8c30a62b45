"""The vector unit's instructions, and the machinery of masks, repeats and strides that they share."""
