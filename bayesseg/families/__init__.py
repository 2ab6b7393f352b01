"""The models of each kind of answer, and their priors. `contract.py` says what a family supplies."""
