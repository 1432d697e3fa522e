import os

import pytest


def require(present, reason):
    """A missing real part skips a test on a laptop, and fails it in CI."""
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
