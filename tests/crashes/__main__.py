"""`python -m tests.crashes KILLS [SEED]`, with a fresh home for every few kills."""

import sys
from collections import Counter

from tests.crashes.harness import survive

PER_HOME = 25

kills, seed = int(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 0
total = Counter()
while total["kills"] < kills:
    total += survive(min(PER_HOME, kills - total["kills"]), f"{seed} {total['kills']}")
    print(
        ", ".join(f"{count:,} {name}" for name, count in total.items()), "- none lost", flush=True
    )
