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
    ahead: int = 0  # how many of the target's requests were in flight when it left
    overtook: int = 0  # how many of those were still in flight when it came back
    latency_s: float = 0

    @property
    def ended_at(self) -> float:
        return self.sent_at + self.latency_s
