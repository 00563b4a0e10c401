from datetime import timedelta
from pathlib import Path

import pytest

from flarepipe.flows.history import backfill, refresh
from flarepipe.flows.live import daily, ingest, update


@pytest.mark.usefixtures("prefect")
def test_each_flow_that_fetches_refuses_a_wrong_clock(store, replay, sun):
    replay.date_skew = dict.fromkeys(["swpc", "jsoc", "hek", "ncei"], timedelta(days=-2))
    for flow, arguments in (
        (daily, ()),
        (ingest, ()),
        (update, (None, True)),
        (refresh, ()),
        (backfill, (sun.start, sun.end)),
    ):
        state = flow(*arguments, return_state=True)
        assert state.is_failed() and "2.0 days ahead of" in state.message
    assert not Path(store.home).exists()
