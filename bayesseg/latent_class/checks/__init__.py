"""Whether a latent-class model fits: local independence and the BVR, predictive checks, the BLRT, notices."""
