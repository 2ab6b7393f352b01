"""Whether a latent-class model fits: local independence, predictive checks, the BLRT and the notices."""
