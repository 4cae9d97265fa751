import html
import re

from django.utils.html import strip_tags

HIV_TERMS = re.compile(r"HIV|CD4|LAM\b|\bART\b|(?i:retrovir|trimoxazole|immun)")


def extract_text(markup):
    return " ".join(html.unescape(strip_tags(markup)).split())


def extract_handout(response):
    return extract_text(re.search(r"<article.*</article>", response.text, re.DOTALL)[0])
