"""Every text of the screening pages is marked for translation."""

import re

import pytest

from assessments.screening.models import QueueEntry
from tests.assessments.views.support import extract_handout, extract_text
from tests.support.pseudo_locale import PSEUDO_LANGUAGE, find_untranslated_words, use_pseudo_locale
from tests.support.screening import build_screening_data

pytestmark = pytest.mark.slow
UUID_PATTERN = re.compile(r"[0-9a-f-]{36}")
USER_TEXT = {"doctor", "nurse"}


def test_screening_pages_have_no_untranslated_word(doctor_client, nurse_client):
    data = build_screening_data(hba1c=7, danger_signs=True)
    screening_url = doctor_client.post("/screen", data).url
    sent_url = nurse_client.post("/screen", data).url
    entry_url = QueueEntry.objects.get().get_absolute_url()
    headers = {"Accept-Language": PSEUDO_LANGUAGE}
    with use_pseudo_locale(is_active=False):
        for client, url in [
            *((doctor_client, url) for url in (screening_url, entry_url, f"{entry_url}/remove")),
            *((nurse_client, url) for url in ("/screen", sent_url)),
        ]:
            main = re.search(r"<main.*</main>", client.get(url, headers=headers).text, re.DOTALL)
            text = extract_text(main[0].replace("<", " <"))
            words = set(find_untranslated_words(UUID_PATTERN.sub("", text)))
            assert words <= USER_TEXT, url
        handout = doctor_client.get(f"{screening_url}/handout?handout_language={PSEUDO_LANGUAGE}")
    assert "Back to the results" in handout.text
    assert not find_untranslated_words(extract_handout(handout))
