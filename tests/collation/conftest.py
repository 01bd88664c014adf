from tests.export.conftest import format_checks, valid

__all__ = ["format_checks", "valid"]
