"""The size at which images are stored. It stands alone, so that planning imports no image library."""

STORED_SIZE = 224
