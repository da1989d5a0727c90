import pytest

from ensemble.matching.words import stem


@pytest.mark.parametrize("forms", ["skip skips skipped skipping", "retry retries retried", "validate validation"])
def test_the_forms_of_a_word_share_a_stem(forms):
    assert len(set(map(stem, forms.split()))) == 1
