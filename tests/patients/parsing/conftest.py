import pytest

from tests.support.parsing import parse_file


@pytest.fixture
def parse(tmp_path):
    """Parse `content`, which is bytes, or text with " // " between its lines."""

    def parse_content(disease_key, content, answers=None, **options):
        path = tmp_path / "register"
        is_text = isinstance(content, str)
        path.write_bytes(content.replace(" // ", "\n").encode() if is_text else content)
        return parse_file(disease_key, path, answers, **options)

    return parse_content
