"""Fitting a mixture of parts: EM, curvature, criteria and the PyMC model."""
