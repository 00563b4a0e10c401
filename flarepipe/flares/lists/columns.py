"""What a user can say about a flare list, and the names under which lists have their columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from flarepipe import tables
from flarepipe.errors import InputError
from flarepipe.flares.classes import flux_of
from flarepipe.settings import FluxScale


@dataclass(frozen=True)
class ListOptions:
    """What a user can say about a list that the list does not say itself."""

    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: tables.DateOrder | None = None
    scale: FluxScale | None = None
    start: datetime | None = None
    end: datetime | None = None
    min_class: str | None = None
    #: False for a selection, such as one region's flares, which proves no time quiet.
    #: True for a list that is complete although it looks like one. None goes by the evidence.
    complete: bool | None = None
    #: Importing under a name that was used before revises that list. Default: the file's path.
    name: str | None = None

    def __post_init__(self) -> None:
        if self.start and self.end and self.start >= self.end:
            raise InputError("--start must be before --end.")
        if self.min_class is not None and flux_of(self.min_class) is None:
            raise InputError(f"--min-class {self.min_class!r} is not a class such as C or M1.0.")


def _time_names(*words: str) -> tuple[str, ...]:
    forms = ("{}_datetime", "event_{}time", "{}_time", "{}", "time_{}", "t_{}", "flare_{}")
    return tuple(form.format(word) for form in forms for word in words)


_ALIASES = {
    "start": (*_time_names("start", "begin"), "flare_start_time", "onset", "start_date"),
    "peak": (*_time_names("peak", "max", "maximum"), "flare_peak_time", "time", "peak_date"),
    "end": (*_time_names("end", "stop"), "flare_end_time", "end_date"),
    "date": ("date", "event_date", "flare_date", "start_date", "start_day", "day"),
    "month": ("month",),
    "year": ("year",),
    "goes_class": (
        *("goes_class", "fl_goescls", "flare_class", "xray_class", "goes_cls", "max_class"),
        *("particulars1", "particulars", "class_type", "class", "label", "classification"),
        *("magnitude", "cls"),
        # Never a bare "flux", which is as often the flux summed over the flare.
        *("peak_flux", "max_flux", "goes_peak_flux", "xrsb_irrad", "max_xrlong"),
    ),
    "class_number": ("flare_intensity", "xray_intensity", "class_number", "class_value"),
    "noaa_ar": (
        *("noaa_ar", "ar_noaanum", "noaa_active_region", "active_region", "noaa_region"),
        *("ar_number", "noaa_number", "noaa_ar_number", "active_region_number", "noaa_id"),
        *("active_region_num", "region_number", "ar_num", "ar_no", "noaa_no", "noaa_ars"),
        *("noaa_ar_num", "noaa_ar_no", "noaa_region_number", "noaa_sunspot_region_number"),
        *("noaa_num", "region", "noaa", "ar", "reg", "nar"),
    ),
    "satellite": (
        *("satellite", "goes_satellite", "goes_sat", "sat", "goes", "obs", "observatory"),
        "station_abbreviation",
    ),
    "latitude": (
        *("latitude", "lat", "hgs_y", "hgs_lat", "fl_lat", "lat_hg"),
        *("flare_loc_swpc_hgs_lat", "flare_loc_xrs_hgs_lat"),
    ),
    "longitude": (
        *("longitude", "lon", "long", "hgs_x", "hgs_lon", "fl_lon", "long_hg", "longitude_cmd"),
        *("cmd", "flare_loc_swpc_hgs_lon", "flare_loc_xrs_hgs_lon"),
    ),
    "north_south": ("latitude_hemisphere", "lat_hemisphere", "lat_dir", "north_south", "ns"),
    "east_west": ("longitude_hemisphere", "lon_hemisphere", "lon_dir", "east_west", "ew"),
    "location": (
        *("derived_position", "location", "position", "source_location", "ar_location"),
        *("flare_location", "flare_position", "position_hgs", "goes_location", "loc", "loc_frq"),
    ),
    # Under any other name, a pair of numbers could be in either order, or in arcseconds.
    "lon_lat": ("goes_location", "hgs_coord"),
    "revised_at": ("revised_at", "kb_archivdate"),
    # The rest show where a list comes from, or tie its rows together.
    "method": ("frm_name",),
    "ssw_name": ("ename",),
    "irradiance": ("xrsb_irrad",),
    "donki_column": ("linked_events", "class_type"),
    "feed_column": ("max_xrlong", "begin_class"),
    "type": ("type",),
    "bin": ("bin",),
    "status": ("status_code",),
    "flare_id": ("flare_id", "flare_counter"),
}
_PATTERNS = {
    "goes_class": r"(?i)[ABCMX]\s*\d",
    "donki_id": r"\d{4}-.*-FLR-\d",
    "phase": r"EVENT_PEAK$",
}


def list_layout(mapped: Mapping[str, str]) -> tables.Layout:
    """The columns of a flare list, given the user's own names for some of them."""
    return tables.Layout(
        _ALIASES,
        required=(("start", "peak"), ("goes_class",)),
        mapped=mapped,
        remedy="Name it with --column, as in --column 'goes_class=Size'.",
        patterns=_PATTERNS,
        pooled=("latitude", "longitude", "location"),
    )
