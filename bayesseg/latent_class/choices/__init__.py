"""Scores, the market simulator and checks of choice and MaxDiff models."""
