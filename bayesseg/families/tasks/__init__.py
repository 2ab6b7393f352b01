"""The likelihoods behind `Choice` and `MaxDiff`. Both come down to multinomial logit (MNL) picks from sets.

Words used throughout this folder:

task
    One question to one respondent: a few rows of the long table.
place
    A position within a task, which holds one alternative or item. Arrays of shape (tasks, places) are padded
    to the widest task. A follow-up question (a dual-response None, or an anchor) adds a last place.
pick
    One draw from a logit. A task may amount to several, as a ranking or a best and a worst do.
set
    The places that a pick was made from.
class
    A scale class. The mixture's own latent classes are called segments.
kinds
    An axis with an entry for each segment and scale class.
score, information
    The gradient of the log-likelihood, and its negative Hessian or an approximation to that.

`rows`, `attributes`, `responses` and `anchors` read the table. `identification` and `standardisation` settle
the design matrix. `logit` holds the M-step, which `choice_model`, `allocation_model` and `maxdiff_model`
supply with their likelihoods. `choice_sets` lays out the distinct sets, and `information` sums over them.
"""
