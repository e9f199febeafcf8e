from tests.saving.releases import old  # noqa: F401
