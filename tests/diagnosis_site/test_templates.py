import pytest
from django.template import Context, Template


def test_render_undefined_variable_fails_test():
    with pytest.raises(pytest.fail.Exception, match="missing_name"):
        Template("{{ missing_name }}").render(Context())


def test_render_undefined_variable_with_default_uses_default():
    assert Template("{{ missing_name|default:1 }}").render(Context()) == "1"
