"""The late inputs of another stream, with a stand-in for CUDA's streams."""

from unittest import mock

import pytest
import torch

from ulpgate.target import launching


@pytest.mark.parametrize(("slow_calls", "calls"), [(0, 1), (1, 2), (9, 3)])
def test_a_call_that_outlasts_the_delay_is_made_again_on_the_same_values(slow_calls, calls):
    x, versions = torch.ones(2), []

    def call():
        versions.append(x._version)
        return x.data.add_(1).clone()

    with mock.patch.object(torch, "cuda") as cuda:
        cuda.Stream().record_event().query.side_effect = lambda: len(versions) <= slow_calls
        assert launching.launch("side_stream", call, [x]).tolist() == [2, 2]
    delays = [each.args[0] for each in cuda._sleep.call_args_list]
    assert len(set(versions)) == len(set(delays)) == calls and delays == sorted(delays)
