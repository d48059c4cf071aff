"""What the controllers remember about one request."""

from dataclasses import dataclass


@dataclass(slots=True)
class Permit:
    sent_at: float
    number: int  # its place among the account's requests
    size: int  # its tokens as guessed from its length
    tokens: float  # the same guess, corrected from the usage reported so far
    tokens_so_far: float  # the account's total, this request included
    turn: int = 0  # its place among the target's requests
    company: int = 0  # how many of the target's requests were already in flight
