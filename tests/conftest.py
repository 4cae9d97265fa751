import gc
import os
from collections import Counter
from pathlib import Path

import pytest
from django.contrib.contenttypes.management import create_contenttypes
from django.core.management import call_command
from django.db.models.signals import post_migrate
from django.template.base import FilterExpression
from django.template.defaultfilters import default
from hypothesis import settings

from diseases import set_custom_fields
from models_registry import serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

pytest_plugins = [
    "tests.support.users",
    "tests.support.clinics",
    "tests.support.browser",
    "tests.support.server_fixtures",
    "tests.support.cohorts",
]
DATABASE_FIXTURES = {"django_db_setup", "live_server", "site"}
FIXTURES_BY_MARKER = {"slow": {"site", "database_url", "redis_server"}, "browser": {"chromium"}}
GC_THRESHOLD = 50_000  # net allocations between collections; the default is 2,000


def pytest_addoption(parser):
    parser.addoption(
        "--database-tests-only",
        action="store_true",
        help="deselect the tests that use neither the test database nor the `site` fixture",
    )
    parser.addoption(
        "--slow-files-first",
        action="store_true",
        help="order the files by their count of slow and browser tests, highest first",
    )


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Exclude the modules and test items, which live until exit, from garbage collection."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(GC_THRESHOLD)
        gc.enable()


@pytest.hookimpl(tryfirst=True)  # before `-m` selects by marker
def pytest_collection_modifyitems(config, items):
    """Add markers by fixture, and apply `--database-tests-only`."""
    for item in items:
        for marker, fixture_names in FIXTURES_BY_MARKER.items():
            if fixture_names.intersection(item.fixturenames):
                item.add_marker(marker)
    if config.getoption("--database-tests-only"):
        config.hook.pytest_deselected(items=[item for item in items if not uses_database(item)])
        items[:] = filter(uses_database, items)


@pytest.hookimpl(specname="pytest_collection_modifyitems", trylast=True)  # after pytest-django
def pytest_sort_slow_files_first(config, items):
    """Apply `--slow-files-first`, so that parallel workers finish at about the same time."""
    if config.getoption("--slow-files-first"):
        slow_counts = Counter(
            item.path for item in items if any(map(item.get_closest_marker, FIXTURES_BY_MARKER))
        )
        items.sort(key=lambda item: (-slow_counts[item.path], item.path))


def uses_database(item):
    """Return whether the test `item` uses the database that `DATABASE_URL` selects.

    Browser tests of single pages and `one_database` tests are excluded: other tests cover the same
    queries.
    """
    if "open_page" in item.fixturenames or item.get_closest_marker("one_database"):
        return False
    has_marker = item.get_closest_marker("django_db") is not None
    return has_marker or not DATABASE_FIXTURES.isdisjoint(item.fixturenames)


@pytest.fixture(scope="session")
def django_db_setup(django_db_setup, django_db_blocker):
    """Set up the test database without the starter models: see the `starter_models` fixture.

    Pretest reads neither permissions nor content types, so a flush does not recreate them.
    """
    post_migrate.disconnect(dispatch_uid="django.contrib.auth.management.create_permissions")
    post_migrate.disconnect(create_contenttypes)
    with django_db_blocker.unblock():
        call_command("flush", interactive=False, verbosity=0)


@pytest.fixture(scope="session", autouse=True)
def allow_optional_template_variables():
    """Exempt `{{ name|default:... }}` from the rule that an undefined variable fails a test."""
    resolve = FilterExpression.resolve

    def resolve_optional_variable(expression, context, ignore_failures=False):
        has_default = bool(expression.filters) and expression.filters[0][0] is default
        return resolve(expression, context, ignore_failures or has_default)

    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(FilterExpression, "resolve", resolve_optional_variable)
        yield


@pytest.fixture(autouse=True)
def clear_policy_cache():
    """Clear the policy cache, whose ids the next test can reuse after a rollback."""
    serving.get_policy.cache_clear()


@pytest.fixture(autouse=True)
def reset_custom_fields():
    """Clear the registered custom fields after each test, because a rollback does not."""
    yield
    set_custom_fields({})


@pytest.fixture(scope="session")
def reference_dir():
    """Return the directory of public cohorts and sample files, which is not in the repository."""
    if not (directory := os.environ.get("PRETEST_REFERENCE_DIR")):
        pytest.skip("PRETEST_REFERENCE_DIR is not set")
    return Path(directory).resolve()
