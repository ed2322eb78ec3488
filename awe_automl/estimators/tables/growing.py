"""Chooses a model's terms: single features, then pairs, then triples, as held-out rows allow."""

from awe_automl.estimators.tables.candidates import Candidates
from awe_automl.estimators.tables.drafts import Drafts
from awe_automl.estimators.tables.purifying import purify
from awe_automl.estimators.trust import trust_in

# Shares of the held-out loss that a sweep gains. The next order joins well before the loss stalls,
# since tables that run on alone draw what belongs to interactions.
_SLOWED, _STALLED = 1.5e-2, 4e-4
# The share that a table must be worth, where there are rows enough to measure so little.
_PRICE = 5e-5
# In nats. A useless table is worth this much at most once in e to that power.
_BEYOND_LUCK = 4
_FULL_TRUST = 0.99  # near enough


def refit(drafts: Drafts, aim: float = 0.0) -> None:
    """Fit the tables further. Rows that chose them flatter them, so `aim` limits how far."""
    drafts.converge(_STALLED, drafts.plan.patience, aim)


def _temper(drafts: Drafts, first_loss: float) -> None:
    """Shrink the tables if what they gained on held-out rows may be luck."""
    gain = drafts.settings.loss.gain(first_loss, drafts.loss) * drafts.judges.observations.sum()
    # A handful of rows cannot rule out luck, but may still be told apart cleanly.
    trust = max(trust_in(gain), 1 - drafts.loss / first_loss if first_loss else 0)
    if drafts.is_judged and trust < _FULL_TRUST:
        for term in drafts.grids:
            drafts.booster.set_values(term, trust * drafts.values(term))


def grow(drafts: Drafts) -> None:
    """Add every table that might help, and fit them together."""
    max_order, first_loss = drafts.settings.max_order, drafts.loss
    drafts.add_singles()
    if max_order > 1 and len(drafts.grids) > 1 and drafts.is_judged:
        drafts.converge(_SLOWED, patience=1)
        candidates = Candidates(drafts)
        for order in range(2, max_order + 1):
            if drafts.is_stopped:
                break
            terms = drafts.add(*candidates.pick(order))
            if terms and not drafts.converge(_SLOWED, patience=1):
                drafts.drop(terms)
    refit(drafts)
    _temper(drafts, first_loss)


def _drop_unearned(drafts: Drafts, terms: list[int]) -> None:
    """From the least worth up. Each drop changes what the others are worth."""
    price, nat = _PRICE * drafts.loss_scale * drafts.plan.has_many_rows, drafts.nat
    worths = {term: drafts.worth(term) for term in terms}
    # Among many useless tables some look good by luck, but seldom all of them together.
    doubtful = [term for term in terms if worths[term] < _BEYOND_LUCK * nat]
    if drafts.worth(*doubtful) <= nat * (len(doubtful) > 1):
        drafts.drop(doubtful)
    for term in sorted(drafts.grids.keys() & terms, key=worths.__getitem__):
        if worths[term] <= price and drafts.worth(term) <= price:
            drafts.drop([term])


def prune(drafts: Drafts) -> None:
    """Keep the tables that earn their place on held-out rows."""
    purify(drafts)
    n_grown = len(drafts.grids)
    if drafts.is_judged:
        grids = drafts.grids
        _drop_unearned(drafts, [term for term in grids if len(grids[term].axes) > 1])
        # A feature's own table also holds the mean effect of its pairs and triples.
        paired = {j for grid in grids.values() if len(grid.axes) > 1 for j in grid.features}
        _drop_unearned(drafts, [term for term in grids if grids[term].features[0] not in paired])
    if len(drafts.grids) < n_grown and drafts.plan.has_many_rows:
        refit(drafts)
        purify(drafts)
