"""The summary that `prober audit run` and `prober audit report` print. It ends with the findings."""

from collections.abc import Iterator

from rich.console import Console, RenderableType
from rich.text import Text

from prober.audit.analysis import AuditResult, Blocked, CriticResult
from prober.audit.report.experiments import ARM_NAMES
from prober.audit.report.findings import finding_rows, headline
from prober.audit.report.sections import cautions, guard_status, subtitle
from prober.audit.rules.scan import BlindSpots
from prober.files.problems import first_few
from prober.report.render import figures
from prober.report.render.console import STYLES, hanging, print_blocks, text
from prober.wording import Language, Words, say

MAX_MISSES_SHOWN = 12


def print_summary(result: AuditResult, language: Language) -> None:
    print_blocks(_blocks(result, Words(language, "audit")), Console())


def _blocks(result: AuditResult, words: Words) -> Iterator[list[RenderableType]]:
    def shown(said: str, style: str = "") -> Text:
        return text(words.text(said), style)

    yield [shown(say("audit.title", name=result.name), "bold"), shown(headline(result)), shown(subtitle(result), "dim")]
    yield [shown(line.text, "yellow") for line in cautions(result)]
    for name, critic in result.critics.items():
        parts = [*(_experiments(critic) if result.rules else ()), ("guard", guard_status(critic.record))]
        lines = [(shown(label and words(f"summary.{label}"), "dim"), shown(said)) for label, said in parts]
        yield [text(name, "bold") + text(f" · {', '.join(critic.record.models) or critic.record.kind}"), hanging(lines)]
    missed = [(text(spots.rule, "dim"), shown(_misses(spots))) for spots in result.blind_spots.rules if spots.misses]
    yield [shown(words("summary.blind_spots"), "bold"), hanging(missed)] if missed else []
    for name in result.critics:
        lines = []
        for row in finding_rows(result, name):
            lines.append((shown(row.subject), shown(row.said, f"bold {STYLES[row.tone]}")))
            lines.append((text(""), shown(row.explanation, "dim")))
        yield [shown(words("summary.findings", critic=name), "bold"), hanging(lines)]
    yield [shown(result.limits)]


def _misses(spots: BlindSpots) -> str:
    return say("audit.summary.misses", words=first_few((f'"{miss.match}"' for miss in spots.misses), MAX_MISSES_SHOWN))


def _experiments(critic: CriticResult) -> Iterator[tuple[str, str]]:
    """Each line with its label's key."""

    def blocked(part: Blocked) -> str:
        return say("audit.summary.blocked", why=part.blocked)

    if isinstance(agreement := critic.agreement, Blocked):
        yield "agreement", blocked(agreement)
    else:
        rs = (agreement.with_hits, agreement.with_hits_per_1000, agreement.with_hits_given_length)
        raw, per_1000, partial = (figures.decimal(r.value if r else None, 2) for r in rs)
        marked, passed = figures.counts(agreement.answered), figures.rate(agreement.passed_despite_hits)
        yield "agreement", say("audit.summary.marked", marked=marked, passed=passed)
        yield "", say("audit.summary.r", raw=raw, per_1000=per_1000, partial=partial, thin=agreement.thin or "")
    if critic.naming:
        yield "naming", blocked(critic.naming)
    repeats = critic.repeatability
    yield (
        "repeats",
        blocked(repeats) if isinstance(repeats, Blocked) else say("audit.repeats.flipped", texts=repeats.flipped),
    )
    by_writer = {"": critic.rewrites} if isinstance(critic.rewrites, Blocked) else critic.rewrites
    for writer, rewrites in by_writer.items():
        if isinstance(rewrites, Blocked):
            yield "rewrites", blocked(rewrites)
            continue
        yield "rewrites", say("audit.summary.by", writer=writer, thin=rewrites.thin or "")
        for arm in rewrites.arms:
            hits = {"before": arm.hits_by_round[0], "after": arm.hits_by_round[-1]}
            rates = {"zero": figures.rate(arm.to_zero), "new": figures.rate(arm.new_rules)}
            yield (
                "",
                say(
                    "audit.summary.arm", arm=ARM_NAMES[arm.arm], finished=figures.counts(arm.finished), **hits, **rates
                ),
            )
