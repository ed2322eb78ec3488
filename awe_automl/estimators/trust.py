"""How far to believe what was tuned on held-out rows."""


def trust_in(gain: float) -> float:
    """How much of a fit to keep, if it raised the held-out log-likelihood by `gain`.

    Tuning on noise gains about 1, so only what is beyond that counts (James and Stein's rule).
    """
    return 1 - 1 / gain if gain > 1 else 0.0
