"""What the engine found, in standardised units."""

from dataclasses import dataclass, field

from bayesseg.base.record import Saved
from bayesseg.families.contract import Params
from bayesseg.inference.mixture import Mixture
from bayesseg.inference.posterior import Posterior
from bayesseg.latent_class.problem import Problem


@dataclass(frozen=True, eq=False)
class Solution(Saved, kind="solution"):
    """The numerical state of a latent-class fit.

    Attributes
    ----------
    mixture : Mixture
    mode : Params
        The parameters at the posterior mode, as a batch of one.
    total_entropy : float
        ``E = -Σ_i w_i Σ_s p_is ln p_is`` over the memberships p at the mode.
    rival_gap : float
        How far below this optimum lies the next with other segments; infinite if none is near.
    posteriors : dict of Posterior
        Draws by the method that made them. Those that are made on demand are added here, so that renamed
        and saved copies of the fit have them too.
    remote : Problem or None
        For a fit in partitions, their encoded form, over which errors and posteriors are added up.
    """

    mixture: Mixture
    mode: Params
    total_entropy: float
    rival_gap: float
    posteriors: dict[str, Posterior] = field(default_factory=dict)
    remote: Problem | None = None
