"""Small simulated studies, for trying things out. No real person's answers are in them."""

from bayesseg.datasets.coffee import coffee, coffee_choices, coffee_maxdiff

__all__ = ["coffee", "coffee_choices", "coffee_maxdiff"]
