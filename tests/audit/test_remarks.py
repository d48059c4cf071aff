"""Critics that pass every text, so that only their remarks can show whether they see a rule."""

from collections import Counter

import pytest

from tests.audit.simulated import BLIND_CRITICS, SEEING_CRITICS, critic_finding


def test_remarks_that_owe_nothing_to_the_rule_are_seldom_taken_for_sight():
    found = Counter(critic_finding(critic, seed) for critic in BLIND_CRITICS.values() for seed in range(8))

    assert found["sees_but_passes"] <= 3 and found["blind"] >= 48, found


@pytest.mark.parametrize("name", ["quotes it all", "quotes a sentence", "quotes the end", "lists long words"])
def test_quoting_the_text_is_not_seeing_the_rule(name):
    assert "sees_but_passes" not in {critic_finding(BLIND_CRITICS[name], seed, 2) for seed in range(10)}


@pytest.mark.parametrize("name", SEEING_CRITICS)
def test_a_critic_that_objects_in_its_own_words_sees_the_rule(name):
    found = Counter(critic_finding(SEEING_CRITICS[name], seed) for seed in range(5))

    assert found["sees_but_passes"] >= 4 and not found["blind"], found


def test_a_critic_that_quotes_only_the_planted_words_is_not_called_blind():
    def critic(text, dose, random):
        places = [at for at in range(len(text)) if text.startswith((", and", ", or"), at)] or [random.randint(20, 200)]
        at = random.choice(places)
        return f"See “{text[max(0, at - 8) : at + 10]}”."

    assert critic_finding(critic, 0, rule="comma-before-and") == "insufficient_data"
