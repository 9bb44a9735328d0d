"""Measure Retinue against its targets. The exit status is 1 if one is missed."""

import argparse
import sys

from tests.bench import prompts, search, turns
from tests.bench.figures import HEADER, Target
from tests.bench.rig import scratch_home

# Each function gets a new home, whose daemon has not started, and returns a Figure.
MEASURES = {
    "one-shot": (
        turns.one_shot,
        Target("One-shot `retinue chat`", "ms", 2.5, "Python importing socket, json and argparse"),
    ),
    "turn": (
        turns.warm_turn,
        Target("Warm turn over the socket", "ms", 4, "the bare streamed SDK call"),
    ),
    "prompt": (
        prompts.fresh_size,
        Target("A fresh agent's system prompt and tools", "bytes", 8000),
    ),
    "kb": (
        turns.knowledge_query,
        Target("Knowledge-base query with one tool call", "ms", 3, "Python importing asyncio"),
    ),
    "search": (
        search.long_history,
        Target("Search of 100,000 messages", "ms", 3, "a bare FTS5 query"),
    ),
    "prefix": (
        prompts.broken_prefixes,
        Target("Cached prefix broken, in 20 turns with memory writes", "times", 0),
    ),
}


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(MEASURES))
    names = parser.parse_args().names or MEASURES
    if unknown := [name for name in names if name not in MEASURES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(MEASURES)}")
    print(HEADER)
    all_met = True
    for name in names:
        measure, target = MEASURES[name]
        with scratch_home() as home:
            figure = measure(home)
        print(target.row(figure), flush=True)
        all_met &= target.is_met(figure)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
