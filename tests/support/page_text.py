"""Extraction of the text that a person reads from HTML, and from a template's source."""

import re
from html.parser import HTMLParser

from django.template.base import Lexer, TokenType

TEXT_ATTRIBUTES = re.compile(r"alt|aria-label|label|placeholder|title|data-label|data-if-.*")
VOID_ELEMENTS = {"br", "hr", "img", "input", "link", "meta"}
UNTRANSLATED_ELEMENTS = {"code", "kbd", "samp"}


class ParsedPage(HTMLParser):
    """The content of `markup`, whose language is `language` unless an element declares another.

    Attributes:
        texts: Text nodes and the values of `TEXT_ATTRIBUTES`, in `language`.
        foreign_texts: The same, in a declared other language, as (language, text).
        attributes: Every other attribute, as (tag, name, value).
    """

    def __init__(self, markup, language):
        super().__init__()
        self.texts, self.foreign_texts, self.attributes = [], [], []
        self._language, self._open_elements = language, [("", language)]
        self.feed(markup)
        self.close()

    def handle_starttag(self, tag, attrs):
        language = dict(attrs).get("lang", self._open_elements[-1][1])
        self._open_elements.append((tag, None if tag in UNTRANSLATED_ELEMENTS else language))
        for name, value in attrs:
            if TEXT_ATTRIBUTES.fullmatch(name):
                self.handle_data(value or "")
            else:
                self.attributes.append((tag, name, value))
        if tag in VOID_ELEMENTS:
            self._open_elements.pop()

    def handle_endtag(self, tag):
        # A template's branches can open or close an element twice.
        if len(self._open_elements) > 1 and self._open_elements[-1][0] == tag:
            self._open_elements.pop()

    def handle_data(self, data):
        language, text = self._open_elements[-1][1], data.strip()
        if text and language == self._language:
            self.texts.append(text)
        elif text and language:
            self.foreign_texts.append((language, text))


def list_literal_texts(template_source):
    """Return the texts of `template_source` that are outside every translation tag and variable."""
    source = re.sub(r"{% block width %}\w*", "", template_source)
    source = re.sub(r"(?s){% blocktranslate.*?{% endblocktranslate %}", "", source)
    source = source.replace(' lang="{{', ' data-lang="{{')
    if re.match(r'[\w-]+="', source):  # a template of attributes
        source = f"<p {source}>"
    tokens = Lexer(source).tokenize()
    markup = " ".join(token.contents for token in tokens if token.token_type == TokenType.TEXT)
    return ParsedPage(markup, "source").texts
