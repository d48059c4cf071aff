"""Filling in a prompt as the user's own code does. What could be meant in two ways is refused."""

import ast
import re
import warnings
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from string import Formatter
from typing import Any, Literal

from prober.targets.prompts.derived import as_text
from prober.text import suggest
from prober.wording import say

# "braces" fills {{name}} and {name}, and leaves every other brace as it is.
Syntax = Literal["braces", "literal", "format", "dollar", "jinja"]
Values = Mapping[str, Any]

_DOUBLED = r"\{\{\s*([^{}\"':\n]{1,200}?)\s*\}\}"
_BRACES = re.compile(_DOUBLED + r"|\{ *([^{}\"':\n]{1,200}?) *\}")
_DOLLAR = re.compile(r"\$\$|\$\{ *([^{}\n]{1,200}?) *\}|\$([A-Za-z_]\w*)", re.ASCII)
_JINJA_TAG = re.compile(r"\{%.{1,1000}?%\}|\{#.{1,1000}?#\}", re.DOTALL)
_JINJA_EXPRESSION = re.compile(r"\{\{-?\s*(\w+)\s*(?:[|.\[~]|-\}|if |or )[^{}]{0,200}\}")
_FORMAT_FIELD = re.compile(r"\{(\w+)[!:.\[][^{}\s]{1,40}\}")
_FIELD = re.compile(r"(\{?)\{([^{}\n]{1,200})\}")
_FORMAT_PATH = re.compile(r"(\w+)(?:\.\w+|\[\w+\])*")
_BRACED_DOLLAR = re.compile(r"\{\{? *\$[A-Za-z_]\w* *\}\}?")
_NAME = re.compile(r"[^\W\d][\w.-]*")
# Places for the sample that name no column, or that no library of ours fills.
_FOREIGN = (
    r"\{{0\}}|%\(\w+\)s|%s\b|\{{(?:{names})=\}}|<%[-=].*?%>|"
    r"""[:：]\s*["'`]*(?:\{{\}}|[<\[%_@#]+(?i:{names})[>\]%_@#]*)["'`]*[ \t\r]*$"""
)


class Options(list[str]):
    """A question's options: a list to loop over, which prints as a person would write it."""

    def __str__(self) -> str:
        return ", ".join(self)


def syntax_of(texts: list[str], known: Collection[str]) -> Syntax:
    """One syntax for all the parts of a prompt, since one program fills them."""
    text = "\n".join(texts)
    placed = [found for found in _BRACES.finditer(text) if (found[1] or found[2]) in known]
    rest = _BRACES.sub(lambda found: "" if (found[1] or found[2]) in known else found[0], text)
    if _JINJA_TAG.search(text) or any(name in known for name in _JINJA_EXPRESSION.findall(rest)):
        return "jinja"
    after_dollar = all(found[2] and text[found.start() - 1 : found.start()] == "$" for found in placed)
    if after_dollar and any("".join(names) in known for names in _DOLLAR.findall(re.sub(_DOUBLED, "", text))):
        return "dollar"
    formatted = any(name in known for name in _FORMAT_FIELD.findall(rest))
    if (formatted or (placed and "{{" in rest)) and not re.search(_DOUBLED, text):
        with suppress(ValueError):
            if all(
                _NAME.fullmatch(name) or name in known for part in texts for name in names_in(part, "format", known)
            ):
                return "format"
    return "braces"


def names_in(text: str, syntax: Syntax, known: Collection[str]) -> list[str]:
    """What the text's placeholders name, known or not. Raises ValueError if it is no template of this syntax."""
    match syntax:
        case "braces":
            found = _BRACES.findall(text)
            return [one or other for one, other in found if one or other in known or _NAME.fullmatch(other)]
        case "literal":
            return [name for name in known if f"{{{{{name}}}}}" in text]
        case "dollar":
            return list(filter(None, map("".join, _DOLLAR.findall(text))))
        case "format":
            fields = (field.strip() for _, field, _, _ in Formatter().parse(text) if field is not None)
            return [field if field in known else re.split(r"[.\[]", field)[0] for field in fields]
        case "jinja":
            from jinja2 import TemplateSyntaxError, meta

            try:
                names = meta.find_undeclared_variables(_jinja().parse(text)) - {"options"}
            except TemplateSyntaxError as error:
                raise ValueError(error.message) from None
            return sorted(names)


def mistakes_in(text: str, syntax: Syntax, known: Collection[str], *, as_written: bool) -> Iterator[str]:
    """`as_written`: the user has said that a {name} which is not known is only text."""
    try:
        names = names_in(text, syntax, known)
    except ValueError as error:
        yield say("targets.prompt.syntax", syntax=syntax, error=str(error))
        return
    if syntax != "literal" and not as_written and (code := next(_code_in(text, syntax, known), None)):
        yield say("targets.prompt.code", shown=code)
        return
    if syntax == "dollar" and (other := _BRACED_DOLLAR.search(text) or re.search(_DOUBLED, text)):
        yield say("targets.prompt.mixed", shown=other[0])
    doubled = re.findall(_DOUBLED, text)
    for name in dict.fromkeys(names):
        if name not in known and (name in doubled or not as_written):
            shown = f"{{{{{name}}}}}" if name in doubled else f"${name}" if syntax == "dollar" else f"{{{name}}}"
            yield say("targets.prompt.unknown_name", shown=shown, hint=suggest(name, sorted(known)))
    if syntax == "jinja":  # its tags may be only examples, in a prompt that is filled in some other way
        if stray := next((single for _, single in _BRACES.findall(text) if single in known), None):
            yield say("targets.prompt.mixed", shown=f"{{{stray}}}")
    elif syntax == "braces" and not as_written:
        if stray := next((found[0] for found in _FORMAT_FIELD.finditer(text) if found[1] in known), None):
            yield say("targets.prompt.mixed", shown=stray)
        elif "{{" in _BRACES.sub("", text) or "{{{" in text:
            yield say("targets.prompt.doubled_braces")


def _code_in(text: str, syntax: Syntax, known: Collection[str]) -> Iterator[str]:
    """Fields that only an f-string fills. They are parsed, and never run."""
    for found in _FIELD.finditer(text):
        if found[1] and syntax != "braces":  # Jinja's own, or an escaped brace
            continue
        field = found[2].strip()
        for written in (field, re.sub(r"[!:][^\])]*$", "", field)):
            if written in known or (
                (path := _FORMAT_PATH.fullmatch(written)) and (path[1] in known or "[" not in written)
            ):
                break
            with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                nodes = list(ast.walk(tree := ast.parse(written, mode="eval").body))
                calls = re.search(r"\w[\[(]", written) and any(isinstance(n, ast.Call | ast.Subscript) for n in nodes)
                uses = any(isinstance(node, ast.Name) and node.id in known for node in nodes)
                if calls or (uses and not isinstance(tree, ast.Tuple | ast.List)):
                    yield f"{{{field}}}"
                break


def foreign_placeholder(text: str, known: Collection[str]) -> str | None:
    found = re.search(_FOREIGN.format(names="|".join(map(re.escape, known))), text, re.MULTILINE)
    return found[0].strip(":： \t\r\n") if found else None


def filler(text: str, syntax: Syntax, known: Collection[str]) -> Callable[[Values], str]:
    """A sample's own text is never filled in again."""
    match syntax:
        case "jinja":
            render: Callable[[Values], str] = _jinja().from_string(text).render
            return render
        case "format":
            return lambda values: _Format().vformat(text, (), values)
        case "literal":
            pattern = re.compile(r"\{\{(" + "|".join(map(re.escape, known)) + r")\}\}")
        case _:
            pattern = _DOLLAR if syntax == "dollar" else _BRACES
    # Text and names take turns.
    pieces, end = [""], 0
    for found in pattern.finditer(text):
        name = found[found.lastindex or 0]
        pieces[-1] += text[end : found.start()]
        if name in known:
            pieces += [name, ""]
        else:
            pieces[-1] += "$" if name == "$$" else found[0]
        end = found.end()
    pieces[-1] += text[end:]
    if len(pieces) == 1:
        return lambda _: pieces[0]
    return lambda values: "".join(_shown(values[piece]) if at % 2 else piece for at, piece in enumerate(pieces))


def _shown(value: object) -> str:
    return "" if value is None else str(value) if isinstance(value, Options) else as_text(value)


class _Format(Formatter):
    def get_field(self, field_name: str, args: Any, kwargs: Any) -> Any:
        name = field_name.strip()  # a column's own name may hold a dot
        return (kwargs[name], name) if name in kwargs else super().get_field(name, args, kwargs)


@cache
def _jinja() -> Any:
    from jinja2 import Undefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Unprintable(Undefined):
        """A missing field may be tested, but printing it would leave a gap in the prompt."""

        def __str__(self) -> str:
            return str(self + "")

    return ImmutableSandboxedEnvironment(undefined=Unprintable)
