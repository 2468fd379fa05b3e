import pytest
import torch

from claimbench.encoders import onednn
from perf.timing import linear_operations


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize("product", [torch.nn.functional.linear, onednn._onednn])
def test_a_rate_counts_the_same_operations_in_either_library(product):
    rows, weight = torch.ones(2, 3, 5), torch.ones(7, 5)
    assert linear_operations(lambda: product(rows, weight)) == 2 * 6 * 5 * 7
