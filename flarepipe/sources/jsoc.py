"""JSOC's keyword queries, through drms."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from flarepipe.errors import SourceError
from flarepipe.parameters import NO_SUCH_KEYWORD
from flarepipe.settings import Settings
from flarepipe.sources.retry import call
from flarepipe.tai import T_REC_FORMAT


class RefusedError(SourceError):
    """JSOC answered with an error of its own, as it does for too many records."""


class Jsoc:
    """Checked queries of one series. Each request is made inside ``turn()``."""

    def __init__(
        self,
        settings: Settings,
        series: str,
        keywords: Sequence[str],
        turn: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        import drms

        server = drms.ServerConfig(
            name="jsoc", cgi_baseurl=settings.jsoc_url.rstrip("/") + "/", cgi_jsoc_info="jsoc_info"
        )
        # drms.Client would build a pandas frame, and with pandas 3 turn every QUALITY into NaN.
        self._client = drms.HttpJsonClient(server)
        self._settings = settings
        self._series = series
        self._keywords = ["HARPNUM", "T_REC", *keywords]
        self._turn = turn

    def check_series(self) -> dict[str, str]:
        """Each keyword's unit. Fails unless JSOC answers and the series has every keyword."""

        def units() -> dict[str, str]:
            reply = self._ask(lambda: self._client.series_struct(self._series))
            return {k["name"].upper(): str(k.get("units")) for k in reply["keywords"]}

        known = call(self._settings, "JSOC", units)
        if absent := [keyword for keyword in self._keywords if keyword not in known]:
            raise SourceError(f"JSOC's {self._series} lacks the keywords {', '.join(absent)}.")
        return known

    def newest(self, most: int) -> pl.DataFrame:
        """Up to ``most`` records of the newest slot, as text."""
        request = partial(self._client.rs_list, f"{self._series}[][$]", key=self._keywords, n=-most)
        return call(self._settings, "JSOC", lambda: self._table(self._ask(request)))

    def keywords(
        self, start_tai: datetime, hours: int, check: Callable[[pl.DataFrame], None] | None = None
    ) -> pl.DataFrame:
        """Every HARP's records of the hours from a zone-less TAI time, as text.

        A reply for which ``check`` raises ValueError is asked for again.
        """
        span = f"{hours // 24}d" if hours % 24 == 0 else f"{hours}h"
        record_set = f"{self._series}[][{start_tai:{T_REC_FORMAT}}/{span}]"

        def ask() -> pl.DataFrame | RefusedError:
            with self._turn():
                reply = self._client.rs_list(record_set, key=self._keywords)
            if reply["status"]:
                # Returned, not raised: asking again for too many records cannot help.
                return RefusedError(f"JSOC refused {record_set}: {reply.get('error')!r:.200}")
            table = self._table(reply)
            if check:
                check(table)
            return table

        if isinstance(result := call(self._settings, "JSOC", ask), RefusedError):
            raise result
        return result

    def _ask(self, request: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        with self._turn():
            reply = request()
        if reply["status"]:
            raise ValueError(f"{self._series}: {reply.get('error')}")
        return reply

    def _table(self, reply: dict[str, Any]) -> pl.DataFrame:
        count = reply["count"]
        given = {keyword["name"]: keyword["values"] for keyword in reply.get("keywords", [])}
        columns = []
        for keyword in self._keywords:
            # An empty reply has no columns at all.
            values = given[keyword] if given or count != 0 else []
            if len(values) != count:
                raise ValueError(f"the reply has {len(values)} values of {keyword}, not {count}")
            if not set(map(type, values)) <= {str, type(None)}:
                raise ValueError(f"the values of {keyword} are not text")
            if values and values[0] == NO_SUCH_KEYWORD:
                raise ValueError(f"{self._series} has no keyword {keyword}")
            columns.append(pl.Series(keyword, values, pl.String))
        return pl.DataFrame(columns)
