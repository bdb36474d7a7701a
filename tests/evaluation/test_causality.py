"""Detection of look-ahead by ``check_causality``."""

import pytest

from skseq import DWTTransformer, check_causality


def test_check_causality_raises_for_direct_decomposition(rng):
    X = rng.normal(size=128)
    with pytest.raises(ValueError, match=r"looks ahead: its output for row \d+"):
        check_causality(DWTTransformer("db2", 2, decomposition="direct").fit(X), X)
