"""The starters' labels in the pseudo-locale, where an ASCII word is unmarked."""

from django.urls import reverse

from models_registry.models import ModelVersion
from tests.assessments.views.support import extract_text
from tests.support.pseudo_locale import PSEUDO_LANGUAGE, find_untranslated_words, use_pseudo_locale


def test_starter_label_page_with_language_leaves_only_credits_and_names(doctor_client):
    versions = ModelVersion.objects.filter(is_starter=True)
    assert len(versions) >= 3
    for version in versions:
        with use_pseudo_locale(is_active=False):
            url = reverse("model-label", args=[version.id])
            page = doctor_client.get(url, headers={"Accept-Language": PSEUDO_LANGUAGE})
        article = page.text.partition("<article")[2].partition("</article>")[0]
        text = extract_text(f"<article{article}")
        for untranslated in (*version.card["credits"], version.sha256):
            text = text.replace(untranslated, "")
        assert "⟦" in text
        assert set(find_untranslated_words(text)) <= {"AUROC", "Brier", "RF", "CL"}
