"""The codebook of a study: proposed from the data, edited by the user, and turned into a model."""
