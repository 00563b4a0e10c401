"""What the page says of the track record."""

import re


def words(page, part):
    found = re.search(rf'id="{part}">(.*?)</(dd|article)>', page, re.DOTALL)[1]
    return " ".join(re.sub("<[^>]+>", " ", found).split())


def test_the_verdict_has_its_interval_and_big_flares_their_known_class(scenes):
    page = scenes["record"][0].site.read("index.html", bytes.decode)
    assert "Live: too few to tell" in words(page, "skill")
    number = r"\+\d\.\d\d"
    verdict = (
        rf"better than climatology \(Brier skill lead {number}, 95% interval {number} to {number}"
    )
    assert re.search(f"Hindcasts, M\\+: {verdict}, 68 forecasts", words(page, "skill"))
    record = words(page, "record-hindcast")
    assert "68 issued" in record and "only the last 60 days: 60 forecasts" in record
    assert "1 called, 1 missed" in record
    assert "X9.3 (X13.2 on today’s scale) 6 Sep 12:00, 12673 X 2% – missed" in record
    assert "M4.0 (M5.7 on today’s scale) 5 Sep 12:00, 12673 M+ 90% – called" in record
    assert "it forecast classes on the old flux scale then" in record
    assert "strongest X9.3 (X13.2 on today’s scale) from 12673" in words(page, "last-day")
