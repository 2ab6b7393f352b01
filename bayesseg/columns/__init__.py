"""What each column is: its type, its levels and their order. `variable.py` has the one description of it."""
