from tests.forges.conftest import github, gitlab, origin  # noqa: F401
