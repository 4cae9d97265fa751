import re
from html import unescape

import pytest
from django.http import Http404
from django.template.loader import render_to_string

from diagnosis_site.jobs.models import Job
from diagnosis_site.pagination import get_cursor_page, get_numbered_page


@pytest.mark.parametrize("row_count", [0, 4, 5])
@pytest.mark.parametrize("get_page", [get_cursor_page, get_numbered_page])
def test_pagination_next_links_visit_every_row_once_and_keep_filters(db, rf, get_page, row_count):
    Job.objects.bulk_create(Job() for _ in range(row_count))
    jobs = Job.objects.order_by("-id")
    visited_rows, queries = [], ["?disease=tb"]
    while queries:
        request = rf.get(f"/jobs{unescape(queries[0])}")
        page = get_page(request, jobs, 2)
        assert request.GET["disease"] == "tb"
        assert len(page) or not row_count
        visited_rows += page
        html = render_to_string("partials/pagination.html", {"page": page}, request)
        queries = re.findall(r'href="([^"]*)" rel="next"', html)
    assert visited_rows == list(jobs)


def test_get_cursor_page_malformed_cursor_raises_404(rf):
    with pytest.raises(Http404):
        get_cursor_page(rf.get("/jobs?after=x"), Job.objects.all(), 2)
