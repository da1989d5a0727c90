import pytest

from ensemble.repo.diff.masking import mask_hunks, masked_diff
from ensemble.repo.diff.parser import parse_diff

SECRET = "AKIA" + "Q7" * 8


def as_reviewed(diff):
    files = parse_diff(diff)
    for file in files:
        mask_hunks(file)
    return [(f.path, f.old_path, f.status, f.notes, f.binary, f.link, f.patch) for f in files]


@pytest.mark.parametrize(
    "command",
    [
        ["show"],
        ["show", "--color=always"],
        ["show", "-U0", "--no-prefix"],
        ["show", "--binary"],
        ["format-patch", "--stdout", "--root"],
    ],
)
def test_the_stored_diff_is_reviewed_like_the_given_one_and_holds_no_secret(repo, command):
    before = {"old.py": "a\n" * 9, "gone.py": "b\n", "Ávila/pay.py": "-- c\n}", "logo.png": b"\0\1", ".env": "A=1\n"}
    repo.commit(before)
    after = {"old.py": None, "new.py": "a\n" * 9, "gone.py": None, "empty": "", "logo.png": b"\0\2"}
    after |= {"Ávila/pay.py": f"++ é\r\n\n}}\nk = '{SECRET}'".encode("cp1252"), ".env": "DB_PASS=opensesame\n"}
    repo.commit(after, message=f"Pay\n\nnew key {SECRET}\nindex it")
    diff = repo.git(*command).encode()
    stored = masked_diff(diff)
    assert as_reviewed(stored) == as_reviewed(diff)
    assert SECRET.encode() not in stored
    assert b"opensesame" not in stored


def test_a_diff_without_gits_headers():
    diff = f"About {SECRET}\n--- a.py\n+++ a.py\n@@ -1 +1 @@\n-a\n+{SECRET}\nBinary files a/x and b/x differ\n".encode()
    assert as_reviewed(masked_diff(diff)) == as_reviewed(diff)
    assert SECRET.encode() not in masked_diff(diff)
