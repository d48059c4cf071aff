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
    "|score|rating|mark|grade|winner|оценка|балл|вердикт|标签|类别|分类|意图|结果|结论|评分|得分|分数",
}
_FINAL = r"(?:final|overall|最终|总)[ _]?"
_KINDS = {kind: re.compile(words, re.IGNORECASE) for kind, words in _WORDS.items()} | {
    FINAL: re.compile(f"{_FINAL}(?:{_WORDS[ANSWER]}|{_WORDS[HEADING]})", re.IGNORECASE)
}
_TAG = re.compile(r"<([^\W\d][\w -]{0,63})>(?=([^<]*+)(?:</\1>|\Z))", re.IGNORECASE)
_BOXED = re.compile(r"\[\[([^\[\]\n]{1,200})\]\]|\\boxed\{(?:\\text\w*\{)?([^{}\n]{1,200})\}")
_OPENS_WITH_REASONING = re.compile(r"(?i)[#* ]*(?:reasoning|thoughts?|thinking|analysis|思考|分析|推理)\w*\**[:：\r\n]")
_BULLETS = re.compile(r"(?:[-*•] .*\n?)+")


class Statement(NamedTuple):
    label: str  # one of the caller's names, or FINAL, ANSWER, HEADING or CONFIDENCE
    value: str
    rest: str = ""  # the value with the lines after it, up to the next statement


def kind_of(label: str) -> str | None:
    return next((kind for kind, words in _KINDS.items() if words.fullmatch(label)), None)


def statements_in(text: str, names: tuple[str, ...] = ()) -> list[Statement]:
    """`names` are the labels that the caller expects, beside the usual words for an answer."""
    named = {column_key(name): name for name in names}

    def meaning(label: str) -> str | None:
        kind = named.get(column_key(label)) or kind_of(label)
        return FINAL if kind == ANSWER and _OPENS_WITH_REASONING.match(text) else kind

    found = []
    labels = list(_labels(names).finditer(text))
    for label, following in zip(labels, [*labels[1:], None], strict=False):
        rest = text[label.end() : following.start() if following else None].strip()
        value = (bullets[0] if (bullets := _BULLETS.match(rest)) else rest.partition("\n")[0]).strip(" \r\n,;|")
        if value and (kind := meaning(label[label.lastgroup or 0])):
            found.append(Statement(kind, value, rest))
    for tag, inside in _TAG.findall(text):
        if (kind := meaning(tag)) and inside.strip():
            found.append(Statement(kind, inside.strip(), inside.strip()))
    return found + [Statement(FINAL, "".join(boxed)) for boxed in _BOXED.findall(text)]


@lru_cache(maxsize=64)
def _labels(names: tuple[str, ...]) -> re.Pattern[str]:
    """A label opens a line or a sentence, so "I doubt that the answer is x" has none."""
    spelled = ("[ _-]".join(map(re.escape, re.split("[ _-]", name))) for name in names)
    label = "|".join((*spelled, f"(?:{_FINAL})?(?:{'|'.join(_WORDS.values())})"))
    return re.compile(
        rf"""(?:^[ \t>#*_•-]{{0,12}}(?:\d\d?[.)]\ )?|(?<=[.!?;,|]\ )|(?<=[。！；，]))[*_]{{0,2}}
            (?P<before_colon>{label})[*_\ ]{{0,4}}[:：=](?:\*\*|__)?
        | ^(?:\#{{1,6}}\ \**|\*\*)(?P<heading>{label})\**[\ \r]*$
        | (?:^|(?<=[.!?]\ )|(?<=[。！]))\*{{0,2}}
            (?:(?:so|thus|therefore|hence),?\ |(?:所以|因此)，?)?(?:the\ |my\ )?(?:correct\ )?
            (?P<before_is>{label})(?:\ is\b|是|为)[:：]?""",
        re.IGNORECASE | re.MULTILINE | re.VERBOSE,
    )
