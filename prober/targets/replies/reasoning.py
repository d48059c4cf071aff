"""Taking a model's reasoning out of its reply, however it is marked."""

import re
from collections.abc import Collection

from prober.files.rows import column_key

_NAME = r"[\w:]{0,20}?(?:think|thought|reason|scratch|reflect|analysis|rationale|monologue|思考)\w{0,12}"
# <think>, [THINK], ◁think▷ and <|begin_of_thought|>, each with its closing form.
_MARK = re.compile(
    rf"(?:<\|?|◁|\[(?=/?(?-i:[A-Z])+\]))(?P<end>/|end_(?:of_)?)?(?P<name>{_NAME})"
    rf"(?: [^<>\n]{{0,80}}=[^<>\n]{{0,80}})?\|?[>▷\]]",
    re.IGNORECASE,
)
# Marks with no name in them: gpt-oss's channels, with and without their special tokens; Gemma's; `ollama run`'s.
_OPENING = re.compile(r"<\|channel\|?>|analysis(?=[A-Z])|Thinking\.\.\.\n")
_CLOSING = re.compile(
    r"<\|channel\|>final(?:[^<]|<\|constrain\|>){0,40}<\|message\|>|assistantfinal|<channel\|>|\.\.\.done thinking\."
)
_FENCED = re.compile(rf"(?ims)^```{_NAME}\s*$.*?(?:^```\s*$|\Z)")
_SPECIAL_TOKEN = re.compile(r"<[|｜][\w▁]{1,30}[|｜]>|</s>|<end_of_turn>|\x1b\[[\d;]{0,20}m")  # or a colour


def without_reasoning(text: str, names: Collection[str] = ()) -> str:
    """A tag that bears one of `names` holds an answer, even if it is called <reason>."""
    *before, text = _CLOSING.split(_FENCED.sub("", text).strip())
    if not before and _OPENING.match(text):
        return ""
    kept: list[str] = []
    start, inside = 0, False
    for mark in _MARK.finditer(text):
        if column_key(mark["name"]) in map(column_key, names):
            continue
        if mark["end"]:
            if not inside:  # the chat template wrote the opening mark
                kept.clear()
            start, inside = mark.end(), False
        elif not inside:
            kept.append(text[start : mark.start()])
            inside = True
    return _SPECIAL_TOKEN.sub("", "\n".join(kept if inside else [*kept, text[start:]])).strip()
