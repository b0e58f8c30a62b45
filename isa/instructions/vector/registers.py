"""Where the vector unit's data registers lie among a core's, as byte offsets."""

COMPARE_MASK = 0  # 128 bits
COMPARE_MASK_BYTES = 16
SUM = 16  # the last whole-tensor sum's bits
EXTREME = 24  # the last maximum's or minimum's bits, and in the next word its index
KEPT_COUNT = 40  # elements that the last GatherMask kept
MERGED_COUNTS = 48  # a word for each of the last merge's four lists
