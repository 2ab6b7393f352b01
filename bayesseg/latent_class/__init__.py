"""Latent-class models: the specification, its fit and the search over k."""
