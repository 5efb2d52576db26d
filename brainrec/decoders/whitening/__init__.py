"""All channels at once: whitened, with prototypes shrunk by their reliability."""
