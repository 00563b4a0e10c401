"""The data sheet that lies beside each dataset, as JSON and as Markdown."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import polars as pl
from pydantic import BaseModel

from flarepipe import times
from flarepipe.dataset.spec import DatasetSpec, ImportedSpec
from flarepipe.errors import NotEnoughDataError
from flarepipe.flares.catalogue import Catalogue
from flarepipe.flares.schema import PROVISIONAL
from flarepipe.store import Folder, Store
from flarepipe.version import VERSION

SHEET_FILE = "datasheet.json"
LABELS = ("Q", "A", "B", "C", "M", "X", "unknown")
CREDIT = (
    "SHARP data are courtesy of NASA/SDO and the HMI science team. Flare lists are NOAA SWPC's; "
    "HEK and the SSW list are LMSAL's."
)
SYNTHETIC_NOTICE = "SYNTHETIC DATA from a made-up Sun: not observations, and no evidence of skill."
#: The fields of a sheet that are sums over its months.
_COUNTS = (
    *("windows", "records", "poor_records", "rejected_records"),
    *("filled_slots", "too_few_records", "missing_parameter"),
)


class DataSheet(BaseModel):
    name: str
    spec: DatasetSpec | ImportedSpec
    fingerprint: str
    #: The version of flarepipe that wrote it. The first release did not record its own.
    code_version: str = "0.1.0"
    synthetic: bool = False
    #: Set for instances that came from files, which `flarepipe dataset` leaves alone.
    imported_from: str | None = None
    windows: int
    #: Horizon in hours → year → label → windows.
    labels: dict[int, dict[int, dict[str, int]]]
    records: int = 0
    poor_records: int = 0
    rejected_records: int = 0
    filled_slots: int = 0
    too_few_records: int = 0
    missing_parameter: int = 0
    missing_by_parameter: dict[str, int] = {}
    #: Year → share of flares of class C and up that have a region.
    attributed_share: dict[int, float] = {}
    #: Month → why all or part of it has no labels.
    unlabelled_months: dict[str, str] = {}
    credit: str = CREDIT

    def label_rows(self) -> list[list[object]]:
        return [
            [f"{hours} h", year, *(counts.get(label, 0) for label in LABELS)]
            for hours, years in self.labels.items()
            for year, counts in years.items()
        ]

    def losses(self) -> list[str]:
        candidates = self.windows + self.too_few_records + self.missing_parameter
        lacking = ", ".join(f"{name} {n:,}" for name, n in self.missing_by_parameter.items())
        return [
            f"Records left out for poor quality or no values: "
            f"{_share(self.poor_records, self.records)}",
            f"Records with a value that the screen rejected: "
            f"{_share(self.rejected_records, self.records)}",
            f"Slots filled: {_share(self.filled_slots, self.windows * self.spec.steps)}",
            f"Windows dropped for having under {self.spec.min_records} good records: "
            f"{_share(self.too_few_records, candidates)}",
            f"Windows dropped for lacking a parameter: "
            f"{_share(self.missing_parameter, candidates)}{f' ({lacking})' if lacking else ''}",
        ]

    def why_empty(self) -> str:
        return f"The dataset {self.name!r} has no windows. {'. '.join(self.losses()[-2:])}."

    def markdown(self) -> str:
        attribution = [[year, f"{share:.1%}"] for year, share in self.attributed_share.items()]
        cutting = {"series", "observation_hours", "stride_hours", "lead_hours"}
        settings = self.spec.model_dump(exclude=cutting if self.imported_from else None)
        sections = [
            f"# Dataset {self.name}",
            *([SYNTHETIC_NOTICE] if self.synthetic else []),
            f"{self.windows:,} windows; fingerprint `{self.fingerprint}`; "
            f"written by flarepipe {self.code_version}.",
            "## Settings",
            markdown_table(["Setting", "Value"], settings.items()),
            "## Windows per class and year",
            markdown_table(["Horizon", "Year", *LABELS], self.label_rows()),
            "## Filled and dropped",
            "\n".join(f"- {line}" for line in self.losses()),
            "## Attribution",
            markdown_table(["Year", "Flares of class C and up with a region"], attribution),
            markdown_table(["Month with unknown labels", "Why"], self.unlabelled_months.items()),
            "## Credit",
            self.credit,
        ]
        return "\n\n".join(sections) + "\n"


def assemble_sheet(
    name: str,
    spec: DatasetSpec,
    months: dict[str, dict[str, Any]],
    catalogue: Catalogue,
    *,
    synthetic: bool,
) -> DataSheet:
    """Add up the summaries of a dataset's months."""
    filled = {month: summary for month, summary in months.items() if summary["windows"]}
    labels: dict[int, dict[int, Counter]] = {hours: {} for hours in spec.horizons_hours}
    for month, summary in filled.items():
        for hours, years in labels.items():
            years.setdefault(int(month[:4]), Counter()).update(summary["labels"][str(hours)])
    quality = catalogue.months.filter(pl.col("month").dt.strftime("%Y-%m").is_in(list(filled)))
    attribution = (
        quality.filter(pl.col("flares_c") > 0)
        .group_by(pl.col("month").dt.year(), maintain_order=True)
        .agg(pl.col("attributed_share").dot("flares_c") / pl.col("flares_c").sum())
    )
    reasons = {times.month_name(m): why for m, why in quality.select("month", "reason").rows()}
    lost = catalogue.flares.filter("number_lost", ~PROVISIONAL)["peak"].dt.strftime("%Y-%m")
    for month, count in lost.value_counts().rows():
        reasons[month] = reasons.get(month) or f"Flares that lost their region: {count}."
    content = spec.model_dump_json() + "".join(summary["content"] for summary in filled.values())
    totals: dict[str, Any] = {name: sum(m[name] for m in months.values()) for name in _COUNTS}
    return DataSheet(
        name=name,
        spec=spec,
        fingerprint=hashlib.sha256(content.encode()).hexdigest()[:16],
        code_version=VERSION,
        synthetic=synthetic,
        labels={h: {y: dict(c) for y, c in years.items()} for h, years in labels.items()},
        missing_by_parameter=sum(
            (Counter(summary["missing_by_parameter"]) for summary in months.values()), Counter()
        ),
        attributed_share=dict(attribution.rows()),
        unlabelled_months={
            month: reasons.get(month) or "the catalogue does not cover all the hours that follow"
            for month, summary in filled.items()
            if any("unknown" in counts for counts in summary["labels"].values())
        },
        **totals,
    )


def write_sheet(folder: Folder, sheet: DataSheet) -> None:
    folder.write_bytes("datasheet.md", sheet.markdown().encode())
    folder.write_json(SHEET_FILE, sheet.model_dump(mode="json", exclude_none=True))


def read_sheet(store: Store, name: str) -> DataSheet:
    sheet = store.dataset(name).read(SHEET_FILE, DataSheet.model_validate_json)
    if sheet is None:
        raise NotEnoughDataError(
            f"{store.home} has no finished dataset named {name!r}. Run `flarepipe dataset`."
        )
    sheet.name = name  # the folder may have been copied or renamed
    return sheet


def _share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / max(whole, 1):.1%})"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
