"""What the cube operators share: a tile-by-tile matrix product on the basic instructions, and its host tiling."""
