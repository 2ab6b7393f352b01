"""One file per kind of answer, with the membership model and the priors. `contract.py` says what each supplies."""
