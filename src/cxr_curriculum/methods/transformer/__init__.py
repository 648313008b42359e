"""R2Gen (Chen et al., 2020), R2GenCMN (Chen et al., 2021), and the plain encoder-decoder that both add a memory to."""
