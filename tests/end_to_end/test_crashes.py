from tests.crashes.harness import survive


def test_kills_at_random_moments_lose_nothing_and_leave_nothing(launcher):
    assert survive(launcher, crashes=5, seed=1)["messages"]
