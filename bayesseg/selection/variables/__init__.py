"""Choosing the variables to segment on."""
