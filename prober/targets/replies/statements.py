"""Where a text says that something is its answer: "Answer: x", "The answer is x", <answer>x</answer> or [[x]]."""

import re
from functools import lru_cache
from typing import NamedTuple

from prober.files.rows import column_key

FINAL, ANSWER, CONFIDENCE = "final answer", "answer", "confidence"
# Weaker than "answer": prose uses these words for other things too.
HEADING = "heading"
_WORDS = {
    ANSWER: "answer|答案|回答|ответ|antwort|réponse|respuesta",
    CONFIDENCE: "confidence(?:[ _]score|[ _]level)?|certainty|置信度",
    HEADING: "label|category|class|classification|intent|result|output|verdict|decision|prediction|choice|tags|labels"
    "|score|rating|mark|grade|winner|оценка|балл|вердикт|标签|类别|分类|意图|结果|结论|评分|得分|分数"
    r"|(?:classification |分类|判断)(?:result|结果)|是否[^\W不非]{1,12}",
}
_FINAL = r"(?:final|overall|最终|总)[ _]?"
_KINDS = {kind: re.compile(words, re.IGNORECASE) for kind, words in _WORDS.items()} | {
    FINAL: re.compile(f"{_FINAL}(?:{_WORDS[ANSWER]}|{_WORDS[HEADING]})", re.IGNORECASE)
}
_TAG = re.compile(r"<([^\W\d][\w -]{0,63})>(?=([^<]*+)(?:</\1>|\Z))", re.IGNORECASE)
_BOXED = re.compile(r"\[\[([^\[\]\n]{1,200})\]\]|\\boxed\{(?:\\text\w*\{)?([^{}\n]{1,200})\}")
_REASONING = r"(?:reasoning|thoughts?|thinking|analysis|思考|分析|推理)\w*"
REASONS = re.compile(rf"(?i){_REASONING}|reasons?|explanation|rationale|justification|why|理由|原因|解释")
_OPENS_WITH_REASONING = re.compile(rf"(?i)[#* ]*{_REASONING}\**[:：\r\n]")
BULLET = r"[ \t]{0,9}(?:[-*•+] |\d\d?[.)、](?: |(?=[^\W\d])))"
# A list, or a line with those that it is wrapped onto.
_VALUE = re.compile(rf"(?:{BULLET}.*(?:\n\s*|\Z))++|.*(?:(?:(?<=[,，、])|(?<=[,，、]\s))\n[^:：\n]+$)*", re.MULTILINE)
HEDGE = re.compile(
    r"(?i)\b(?:not?|never|neither|n?or|but|maybe|perhaps|wait|actually|unlikely|wrong|incorrect)\b|n['’]t|[不非没或但?？]"
)
_CONDITION = re.compile(r"(?i)\b(?:if|unless|when|otherwise|suppose|example|first|initially)\b|如果|若|假|例如|可能")


class StatedAnswer(NamedTuple):
    label: str  # one of the caller's names, or FINAL, ANSWER, HEADING or CONFIDENCE
    value: str
    rest: str = ""  # the value with the lines after it, up to the next statement
    start: int = 0  # where the value is in the text


def kind_of(label: str) -> str | None:
    return next((kind for kind, words in _KINDS.items() if words.fullmatch(label)), None)


def statements_in(text: str, names: tuple[str, ...] = ()) -> list[StatedAnswer]:
    """`names` are the labels that the caller expects, beside the usual words for an answer."""
    named = {column_key(name): name for name in names}

    def meaning(label: str) -> str | None:
        kind = named.get(column_key(label)) or kind_of(label)
        return FINAL if kind == ANSWER and _OPENS_WITH_REASONING.match(text) else kind

    found = []
    labels = list(_labels(names).finditer(text))
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        rest = text[label.end() : following.start() if following else None].strip()
        value = next(_VALUE.finditer(rest))[0].strip(" \r\n,;|")
        lead = (
            re.split(r"[.!?。！\n]", text[max(0, label.start() - 200) : label.start()])[-1]
            if label["before_is"]
            else ""
        )
        if (
            value
            and (kind := meaning(label[label.lastgroup or 0]))
            and not (HEDGE.search(lead) or _CONDITION.search(lead))
        ):
            found.append(StatedAnswer(kind, value, rest, label.end()))
    for tag in _TAG.finditer(text):
        if (kind := meaning(tag[1])) and (inside := tag[2].strip()):
            found.append(StatedAnswer(kind, inside, inside, tag.end()))
    return found + [StatedAnswer(FINAL, boxed[1] or boxed[2], "", boxed.start()) for boxed in _BOXED.finditer(text)]


@lru_cache(maxsize=64)
def _labels(names: tuple[str, ...]) -> re.Pattern[str]:
    """A label opens a line or a clause, so "I doubt that the answer is x" has none."""
    spelled = ("[ _-]".join(map(re.escape, re.split("[ _-]", name))) for name in names)
    label = "|".join((*spelled, f"(?:{_FINAL})?(?:{'|'.join(_WORDS.values())})"))
    return re.compile(
        rf"""(?:^[ \t>#*_•-]{{0,12}}(?:\d\d?[.)]\ |here\ (?:is|are)\ the\ )?|(?<=[.!?;,|]\ )|(?<=[。！；，]))[*_]{{0,2}}
            (?P<before_colon>{label})[*_\ ]{{0,4}}[:：=](?:\*\*|__)?
        | ^(?:\#{{1,6}}\ \**|\*\*)(?P<heading>{label})\**[\ \r]*$
        | (?:^|(?<=[.!?,]\ )|(?<=[。！，的]))\*{{0,2}}
            (?:(?:so|thus|therefore|hence),?\ |(?:所以|因此)，?)?(?:the\ |my\ )?(?:\w{{1,20}}['’]s\ )?(?:correct\ )?
            (?P<before_is>{label})(?:\ (?:is|are)\b|是|为)[:：]?""",
        re.IGNORECASE | re.MULTILINE | re.VERBOSE,
    )
