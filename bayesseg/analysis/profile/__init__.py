"""Describing segments by any variables, corrected for classification error."""
