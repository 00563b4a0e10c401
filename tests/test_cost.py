"""What the hourly work asks of S3 does not grow with the store."""

import shutil

import pytest

from benchmarks import five_years
from flarepipe.store import Store


@pytest.mark.slow
def test_a_year_more_of_hourly_issues_takes_no_more_requests(tmp_path):
    first, homes = Store(str(tmp_path / "weeks")), []
    with five_years.replayed_clock() as replay:
        five_years.fill_weeks(first, replay, every=12 * five_years.HOUR, step=40 * five_years.DAY)
        for months in 5, 17:
            homes.append(str(shutil.copytree(first.home, tmp_path / str(months))))
            five_years.add_years(Store(homes[-1]), replay.settings(), months)
        _, requests = five_years.measure(homes, replay, hours=0)
    shorter, longer = ({name: requests[name, h] for name in five_years.COMMANDS} for h in homes)
    assert longer == shorter
