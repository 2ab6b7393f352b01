"""The likelihoods behind `Choice` and `MaxDiff`, which both come down to picks from sets."""
