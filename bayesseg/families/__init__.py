"""The models of each kind of answer, and their priors. `contract/` says what a family supplies."""
