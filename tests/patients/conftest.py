from tests.support.files import file_commands  # noqa: F401
