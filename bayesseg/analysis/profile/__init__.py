"""Describing segments by any variables, corrected for classification error by the three-step BCH method."""
