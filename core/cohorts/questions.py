"""What a file leaves in doubt is asked, on a page or through an option, and never guessed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from erlens.core.cohorts.values import plain
from erlens.models.errors import UserError

# By a question's `about`, or by its `key` to answer for one file alone.
Answers = Mapping[str, Sequence[str]]
KEEP, LEAVE_OUT, NONE = "keep", "leave out", "none"


@dataclass(frozen=True)
class Question:
    file: str
    # A column's name, or a word such as "dates".
    about: str
    text: str
    options: tuple[str, ...]
    # Whether the answer is a list of options.
    several: bool = False
    # Empty while the question is open.
    answer: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.file}:{self.about}"


class Questions(list[Question]):
    """Those that one file raised, in order."""

    def __init__(self, file: str, answers: Answers) -> None:
        self.file = file
        self._answers = {plain(about): given for about, given in answers.items()}

    def ask(self, about: str, text: str, options: Sequence[str]) -> str:
        """While a question is open its first option is used, so that later ones surface too."""
        return self._ask(about, text, options, False)[0]

    def ask_several(self, about: str, text: str, options: Sequence[str]) -> Sequence[str]:
        return self._ask(about, text, options, True)

    def answered(self, about: str) -> bool:
        return any(q.answer for q in self if q.about == about.replace("=", ":"))

    def _ask(self, about: str, text: str, options: Sequence[str], several: bool) -> Sequence[str]:
        # On the command line, the first equals sign ends the question's name.
        about = about.replace("=", ":")
        given = self._answers.get(plain(f"{self.file}:{about}")) or self._answers.get(plain(about))
        answer = _options_in(given or (), options)
        if answer is None or len(answer) > 1 and not several:
            raise UserError(f"{text} Answer with: {', '.join(options)}.")
        if all(question.about != about for question in self):
            self.append(Question(self.file, about, text, tuple(options), several, answer))
        return answer or options[:1]


def unanswered(questions: Iterable[Question]) -> list[Question]:
    return [question for question in questions if not question.answer]


def require_answers(questions: Iterable[Question]) -> None:
    """Names all that are open, so that one more run can settle them."""
    if still_open := unanswered(questions):
        texts = [
            f"{q.file}: {q.text} Say which ({(',' if q.several else '|').join(q.options)})."
            for q in still_open
        ]
        names = dict.fromkeys(question.about for question in still_open)
        raise UserError(" ".join(texts), " ".join(f"--answer '{name}=...'" for name in names))


def _options_in(given: Sequence[str], options: Sequence[str]) -> tuple[str, ...] | None:
    """None if something else was given. An option may hold the commas that a list is split at."""

    def listed(texts: Iterable[str]) -> str:
        return "".join(f"<{plain(part)}>" for text in texts for part in text.split(","))

    rest, chosen = listed(given), set()
    for option in sorted(options, key=len, reverse=True):
        if listed([option]) in rest:
            rest = rest.replace(listed([option]), "")
            chosen.add(option)
    return None if rest else tuple(option for option in options if option in chosen)
