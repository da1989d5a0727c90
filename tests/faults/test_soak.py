"""Random runs. A seed fixes the command, the panel, the budget, the faults and what works against the gate."""

import os
from random import Random

import pytest

from tests.faults.faults import FAULTS, FINE_AS_TEXT, SLOW
from tests.faults.gate_trial import DEFECTS, DOUBTFUL, ENDLESS, OVERRULINGS, STRAYS, GateTrial
from tests.faults.later_trial import LaterTrial
from tests.faults.trial import WIRES, Trial, configure, name_of, no_backoff
from tests.support.panel import small_change

STRATEGIES = ["judge", "synthesis", "vote", "council", "pick"]
RUNS = int(os.environ.get("SOAK_RUNS", 25))
WIDE, NARROW = 32_000, 8_000


def random_trial(seed):
    dice = Random(seed)
    kind, rate, slow = dice.choice(["review", "review", "plan", "text"]), dice.random() * 0.7, dice.random() < 0.1
    models = dice.sample(WIRES, dice.choice([1, 2, 3, 3, 3]))

    def deal(model, role, part, attempt):
        own = Random(f"{seed} {model} {role} {part}")  # whatever the order in which the requests arrive
        unfit = [*(() if slow else SLOW), *(FINE_AS_TEXT if (kind, role) == ("text", "members") else ())]
        faults = [fault for fault in [*FAULTS, *SLOW * 3] if fault not in unfit]
        if own.random() >= rate:
            return None
        passing = [own.choice(faults) for _ in range(own.randint(1, 3))]
        return passing[0] if own.random() < 0.4 else next(iter(passing[attempt - 1 :]), None)

    return Trial(
        deal,
        models,
        kind,
        dice.choice(STRATEGIES),
        finders=[name_of(model) for model in models if dice.random() < 0.5],
        budget=round(dice.uniform(0.02, 0.5), 2) if dice.random() < 0.4 else None,
        timeout=2 if slow else 60,
        wordy=dice.random() < 0.5,
    )


@pytest.mark.parametrize("seed", range(RUNS))
def test_random_faults_break_no_rule(server, repo, home, seed):
    small_change(repo)
    # One slice in a wide window, and several in a narrow one.
    repo.write({f"part{n}.py": "".join(f"value_{i} = compute({n}, {i})\n" for i in range(120)) for n in range(3)})
    trial = random_trial(seed)
    configure(home, NARROW if trial.kind == "review" and seed % 2 else WIDE)
    with no_backoff():
        code, _ = trial.run(server)
    assert code in (0, 1, 3)


def random_gate_trial(seed):
    dice = Random(f"gate {seed}")
    models = dice.sample(WIRES, dice.choice([1, 2, 3, 3, 3]))
    faults = [fault for fault in FAULTS if fault not in SLOW]
    kinds = [["finds"], ["misses"], [*DOUBTFUL, *ENDLESS], faults]
    return GateTrial(
        {model: dice.choice(dice.choices(kinds, [4, 3, 3, 1])[0]) for model in models},
        dice.choice(["judge", "judge", *STRATEGIES]),
        dice.choice(DEFECTS),
        overruler=dice.choice([None, name_of(models[0]), name_of(dice.choice(models))]),
        overruling=dice.choice(OVERRULINGS),
        lumps=dice.random() < 0.5,
        dismissed=dice.random() < 0.5,
        strays=dice.sample(STRAYS, dice.randint(0, 2)),
    )


@pytest.mark.parametrize("seed", range(RUNS))
def test_nothing_is_approved_wrongly(server, repo, home, seed):
    configure(home)
    with no_backoff():
        random_gate_trial(seed).run(server, repo)


@pytest.mark.parametrize("seed", range(RUNS // 5))
def test_later_reviews_forget_nothing(server, repo, seed):
    LaterTrial(Random(f"later {seed}")).run(server, repo)
