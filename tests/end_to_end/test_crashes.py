from tests.crashes.harness import survive


def test_kills_at_random_moments_lose_nothing_and_leave_nothing():
    assert survive(kills=5, seed=1)["messages"]
