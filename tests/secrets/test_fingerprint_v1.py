"""Stored fingerprints depend on these exact results."""

import pytest

from upriver._secrets.fingerprint_v1 import without_secrets


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        (
            "curl -H 'Authorization: Bearer a1b2c3d4e5f6a7b8c9d0'",
            "curl -H 'Authorization: Bearer *'",
        ),
        ("KEY=sk-live-7f3a92c4d1e5f6 PASSWORD=k9Lm2x&pQ run", "KEY=* PASSWORD=*&pQ run"),
        ("psql postgres://app:s3cr3t-pw@db.test/x", "psql postgres://app:*@db.test/x"),
        ("curl -u admin:admin123 https://x.test", "curl -u admin:admin123 https://x.test"),
    ],
)
def test_what_goes_into_a_fingerprint(command, kept):
    assert without_secrets(command) == kept
