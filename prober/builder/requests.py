"""What the writer and the reviewer are asked. Nothing of the plan is in a reviewer's request."""

from prober.builder.ids import digest
from prober.builder.plan import Item
from prober.builder.prompt_pool import Prompt
from prober.builder.recipe import Recipe
from prober.records import Sample
from prober.study.questions import Noul, Question, Questions, Text
from prober.targets.prompts import as_text

SOURCE = "corpus"


def describe_questions(questions: Questions) -> str:
    return "\n\n".join(_describe(name, question) for name, question in questions.items())


def _describe(name: str, question: Question) -> str:
    lines = [f"{name}: {as_text(question.instructions or '')}".rstrip()]
    criteria = getattr(question, "criteria", None) or (
        {"true": "yes", "false": "no"} if isinstance(question, Noul) else {}
    )
    meanings = criteria.items() if isinstance(criteria, dict) else enumerate(criteria)
    lines += [f"- {option}: {as_text(meaning)}" for option, meaning in meanings]
    if question.only_if:
        lines.append(f"It is null unless {as_text(question.only_if)}.")
    return "\n".join(lines)


def writer_instructions(recipe: Recipe) -> str:
    return (
        f"{recipe.spec.writer.instructions.strip()}\n\n"
        f"You write `{recipe.spec.text}`. A reader who cannot see the labels will judge it by these questions, "
        f"and must arrive at exactly the labels that you were given.\n\n{describe_questions(recipe.questions)}"
    )


def writer_questions(recipe: Recipe) -> Questions:
    closing = "Write one message for the context, labels, persona and length given. Reply with the message alone."
    return {recipe.spec.text: Text(instructions=f"{writer_instructions(recipe)}\n\n{closing}", label=False)}


def writer_sample(recipe: Recipe, item: Item) -> Sample:
    state = {
        "context": item.prompt.context,
        "labels": recipe.labels[item.kind],
        "brief": recipe.spec.kinds[item.kind].brief,
        "persona": recipe.spec.personas[item.persona].voice,
        "length": "{} to {} characters".format(*item.length),
    }
    return Sample(SOURCE, item.id, state)


def reviewer_sample(recipe: Recipe, prompt: Prompt, text: str) -> Sample:
    """The sample as a target of the study will see it. Its id ties a review to this very text."""
    return Sample(SOURCE, "r" + digest(prompt.key, text)[:12], recipe.state(prompt, text), options=prompt.options)
