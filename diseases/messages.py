"""Translatable text without Django.

A `Message` is an English `str`, so it is English wherever it is stored, cached or compared. Only
`diagnosis_site.localization.translate_text` renders it in another language.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any, Protocol, Self

# Spanish writes "y" as "e" before the sound i, and "o" as "u" before the sound o.
SPANISH_CONJUNCTIONS = (
    (re.compile(r"h?[ií](?![aeoáéó])", re.IGNORECASE), " y ", " e "),
    (re.compile(r"h?[oó]", re.IGNORECASE), " o ", " u "),
)


class Catalog(Protocol):
    """The translations and number format of one language."""

    @property
    def language(self) -> str: ...

    def gettext(self, message: str, /) -> str: ...

    def pgettext(self, context: str, message: str, /) -> str: ...

    def ngettext(self, singular: str, plural: str, count: int, /) -> str: ...

    def localize_number(self, number: str, /) -> str: ...


class Message(str):
    """English text with its structure: a `kind` in `RENDERERS`, and its `arguments`."""

    __slots__ = ("arguments", "kind")
    kind: str
    arguments: tuple[Any, ...]

    def __new__(cls, kind: str, *arguments: Any) -> Self:
        message = super().__new__(cls, RENDERERS[kind](None, *arguments))
        message.kind, message.arguments = kind, arguments
        return message

    def render(self, catalog: Catalog) -> str:
        return RENDERERS[self.kind](catalog, *self.arguments)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        """Pickle as a plain `str`, so that no stored pickle names this class."""
        return str, (str(self),)


def render_text(text: str, catalog: Catalog | None) -> str:
    """Return `text` in the language of `catalog`. A plain `str` is unchanged; None is English."""
    return text.render(catalog) if catalog and isinstance(text, Message) else text


def mark_text(english: str, /, **parameters: str) -> Message:
    """Mark `english` for translation, and fill in its `{name}` placeholders from `parameters`.

    Import it as `_`, the name that message extraction finds.
    """
    return (
        format_message(Message("text", english), **parameters)
        if parameters
        else Message("text", english)
    )


def mark_in_context(context: str, english: str, /) -> Message:
    """Mark the short text `english`, whose translation depends on `context`."""
    return Message("context", context, english)


def mark_plural(singular: str, plural: str, count: float, /, **parameters: str) -> Message:
    """Like `mark_text`, in the form for `count`. A fraction takes the form for 2."""
    whole_count = abs(int(count)) if count % 1 == 0 else 2
    return format_message(Message("plural", singular, plural, whole_count), **parameters)


def format_message(template: str, /, **parameters: str) -> Message:
    """Return `template.format(**parameters)`, in which each `Message` stays translatable."""
    return Message("format", template, parameters)


def join_messages(separator: str, texts: Iterable[str]) -> Message:
    """Return `separator.join(texts)`, in which each `Message` stays translatable."""
    return Message("join", separator, *texts)


def join_sentences(*sentences: str) -> Message:
    """Return the non-empty `sentences`, separated by spaces."""
    return join_messages(" ", filter(None, sentences))


def serialize_message(value: Any) -> Any:
    """Return the `Message` `value` as JSON data, for a text that no code can rebuild."""
    if isinstance(value, Message):
        return [value.kind, *map(serialize_message, value.arguments)]
    if isinstance(value, dict):
        return {name: serialize_message(parameter) for name, parameter in value.items()}
    return value


def deserialize_message(data: Any) -> Any:
    """Return the `Message` for which `serialize_message` gave `data`."""
    if isinstance(data, list):
        return Message(*map(deserialize_message, data))
    if isinstance(data, dict):
        return {name: deserialize_message(parameter) for name, parameter in data.items()}
    return data


def _render_plural(catalog: Catalog | None, singular: str, plural: str, count: int) -> str:
    if catalog:
        return catalog.ngettext(singular, plural, count)
    return singular if count == 1 else plural


def _render_format(catalog: Catalog | None, template: str, parameters: dict[str, str]) -> str:
    if catalog:
        parameters = {name: render_text(value, catalog) for name, value in parameters.items()}
    return render_text(template, catalog).format_map(parameters)


def _render_join(catalog: Catalog | None, separator: str, *texts: str) -> str:
    return separator.join([render_text(text, catalog) for text in texts] if catalog else texts)


def _render_list(catalog: Catalog | None, template: str, items: str, last: str) -> str:
    template, last = render_text(template, catalog), render_text(last, catalog)
    if catalog and catalog.language == "es":
        for sound, usual_word, alternative_word in SPANISH_CONJUNCTIONS:
            if sound.match(last):
                template = template.replace(usual_word, alternative_word)
    return template.format(items=render_text(items, catalog), last=last)


def _render_lowercase(catalog: Catalog | None, text: str) -> str:
    text = render_text(text, catalog)
    first_word = text.split(" ", 1)[0]
    is_plain_word = first_word[1:].islower() and first_word[1:2] != "-"
    return text[0].lower() + text[1:] if is_plain_word else text


def _render_capital(catalog: Catalog | None, text: str) -> str:
    text = render_text(text, catalog)
    return text[:1].upper() + text[1:]


# Serialized messages store these keys, and the order of each function's arguments.
RENDERERS: dict[str, Callable[..., str]] = {
    "text": lambda catalog, text: catalog.gettext(text) if catalog else text,
    "context": lambda catalog, context, text: catalog.pgettext(context, text) if catalog else text,
    "number": lambda catalog, number: catalog.localize_number(number) if catalog else number,
    "plural": _render_plural,
    "format": _render_format,
    "join": _render_join,
    "list": _render_list,
    "lowercase": _render_lowercase,
    "capital": _render_capital,
}
