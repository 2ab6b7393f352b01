"""What every method shares: the result, the search over k and the saved file."""
