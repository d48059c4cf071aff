"""Deciding which replies go on to review."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from prober.builder.duplicates import find_repeats, spaced
from prober.builder.personal import PersonalDetails
from prober.builder.plan import Item
from prober.builder.recipe import Recipe
from prober.study.states import state_key
from prober.wording import say

# A missed length is only reported; past this a writer has run away.
RUNAWAY_FACTOR = 5


@dataclass(frozen=True, slots=True)
class Rejection:
    reason: str
    detail: str = ""  # never a personal detail
    personal: bool = False


def screen(recipe: Recipe, items: list[Item], replies: Mapping[str, str]) -> dict[str, Rejection]:
    """The rejected replies, by item. Of two that repeat each other, the earlier item's stays."""
    details, option_words = PersonalDetails(recipe.names), cache(spaced)
    longest = RUNAWAY_FACTOR * max(item.length[1] for item in items)
    rejected, passed = {}, {}
    for item in items:
        if (text := replies.get(item.id)) is None:
            continue
        if not text:
            rejected[item.id] = Rejection("empty")
        elif len(text) > longest:
            rejected[item.id] = Rejection("too_long", say("corpus.screen.too_long", length=len(text), limit=longest))
        elif sort := details.find(text):
            rejected[item.id] = Rejection(sort, personal=True)
        elif recipe.examples and state_key(recipe.state(item.prompt, text)) in recipe.examples:
            rejected[item.id] = Rejection("training_example")
        else:
            words = spaced(text)
            if option := next((option for option in item.prompt.unquoted if option_words(option) in words), None):
                rejected[item.id] = Rejection("quotes_option", say("corpus.screen.quotes", option=option))
            else:
                passed[item.id] = words
    ids, texts = list(passed), list(passed.values())
    # People give the same short reply to any question, so it repeats another only under the same prompt.
    prompts, short = {item.id: item.prompt.key for item in items}, recipe.spec.repeatable_words
    scopes = [prompts[item] if len(words.split()) <= short else None for item, words in passed.items()]
    for later, earlier in find_repeats(texts, scopes).items():
        reason = "duplicate" if texts[later] == texts[earlier] else "near_duplicate"
        rejected[ids[later]] = Rejection(reason, say("corpus.screen.repeats", text=replies[ids[earlier]]))
    return rejected
