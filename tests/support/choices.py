"""Simulated versions whose true scores are known. `python -m tests.support.choices` runs the wide simulation."""

import random
from decimal import Decimal

from evals.evaluators.scoring.choice import Scores, choose, leads_of

# Each of these draws one case's scores. The version at position i has a true mean that is gaps[i] below the best.


def independent(rng, gaps):
    return [float(rng.random() < 0.7 - gap) for gap in gaps]


def rare_losses(rng, gaps):
    """The versions agree but for rare losses, so that small samples often have no discordant pair."""
    return [float(rng.random() >= gap) for gap in gaps]


def few_flips(rng, gaps):
    is_easy = rng.random() < 0.9
    return [float(rng.random() >= (gap / 0.9 if is_easy else 0.2)) for gap in gaps]


def graded(rng, gaps):
    difficulty = rng.uniform(0.4, 0.8)
    return [difficulty + rng.uniform(-0.15, 0.15) - gap for gap in gaps]


def rare_disasters(rng, gaps):
    """A worse version scores a little more than the best nearly always, and now and then 0."""
    return [float(rng.random() >= 0.03 + gap) if gap else 0.97 for gap in gaps]


def repeated(rng, gaps):
    """Three attempts, whose chance of passing depends on both the case and the version."""
    chances = [0.6 - gap + rng.choice([-0.35, 0.35]) for gap in gaps]
    return [sum(rng.random() < chance for _ in range(3)) / 3 for chance in chances]


KINDS = [independent, rare_losses, few_flips, graded, rare_disasters, repeated]


def draw(rng, kind, gaps, cases):
    return [kind(rng, gaps) for _ in range(cases)]


def choose_from(rows, margin):
    """The first version is the cheapest, and the last the dearest."""
    versions = [Scores(scores, scores) for scores in zip(*rows, strict=True)]
    return choose(leads_of(versions), [Decimal(position) for position in range(len(versions))], margin)


def chosen_shares(kind, gaps, cases, margin, trials):
    """For each version, the share of the trials in which it was chosen."""
    rng = random.Random(f"{kind.__name__} {gaps} {cases}")
    choices = [choose_from(draw(rng, kind, gaps, cases), margin).chosen for _ in range(trials)]
    positions = [chosen.position for chosen in choices if chosen]
    return [positions.count(position) / trials for position in range(len(gaps))]


def wrong_share(kind, cheap_versions, cases, margin, trials):
    """Every version but the dearest is just past the margin."""
    gaps = [margin + 0.0001] * cheap_versions + [0]
    return sum(chosen_shares(kind, gaps, cases, margin, trials)[:-1])


def decided_with_more_cases(kind, gaps, cases, margin, trials, *, like_those_seen):
    """How often the cases that were asked for did show the version to be within the margin."""
    rng = random.Random(f"{kind.__name__} {gaps} {cases}")
    decided = []
    while len(decided) < trials:
        rows = draw(rng, kind, gaps, cases)
        hopeful = choose_from(rows, margin).worth_more_cases
        if hopeful and hopeful.more_cases <= 10_000:
            more = hopeful.more_cases
            rows += rng.choices(rows, k=more) if like_those_seen else draw(rng, kind, gaps, more)
            decided.append(choose_from(rows, margin).standings[hopeful.position].is_within_margin)
    return sum(decided) / trials


def main():
    for kind in KINDS:
        print(kind.__name__)
        for margin, cases in [(0.2, 5), (0.2, 15), (0.2, 40), (0.05, 30), (0.05, 60), (0.05, 100), (0.02, 300)]:
            wrong = [wrong_share(kind, cheap, cases, margin, 2000 if cheap == 1 else 1000) for cheap in (1, 3, 6)]
            print(
                f"  margin {margin}, {cases} cases. Wrong with 1, 3 and 6 cheap versions:", *map("{:.1%}".format, wrong)
            )
        for cases in (100, 300, 1000):
            shares = chosen_shares(kind, [0.1, 0, 0], cases, 0.05, 200)
            print(f"  {cases} cases. Chosen, of a worse version and two equal ones:", *map("{:.0%}".format, shares))
        for seen in (True, False):
            share = decided_with_more_cases(kind, [0.01, 0], 50, 0.05, 200, like_those_seen=seen)
            print(f"  Decided with more cases, {'like those seen' if seen else 'newly drawn'}: {share:.0%}", flush=True)


if __name__ == "__main__":
    main()
