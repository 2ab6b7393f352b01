"""Choosing what to segment on, and the one call that makes every choice itself."""
