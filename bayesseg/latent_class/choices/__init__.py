"""The work behind `decisions.py`: scores, the market simulator and checks of choice and MaxDiff models."""
