"""Every setting, read from ``FLAREPIPE_*`` environment variables or ``.env``."""

from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from flarepipe.errors import InputError
from flarepipe.parameters import DEFAULT_PARAMETERS

FluxScale = Literal["modern", "as-reported"]


def _split_commas(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _check_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("expected an http:// or https:// address")
    if parts.username is not None:
        raise ValueError("the address may hold no user name or password")
    return url


_Url = Annotated[str, AfterValidator(_check_url)]
_Commas = BeforeValidator(_split_commas)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FLAREPIPE_",
        env_file=".env",
        env_file_encoding="utf-8",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )

    home: str = "./flarepipe-data"
    flux_scale: FluxScale = "modern"

    jsoc_url: _Url = "http://jsoc.stanford.edu/cgi-bin/ajax/"
    hek_url: _Url = "https://www.lmsal.com/hek/her?"
    ncei_url: _Url = (
        "https://www.ngdc.noaa.gov/stp/space-weather/swpc-products/"
        "daily_reports/solar_event_reports/"
    )
    swpc_url: _Url = "https://services.swpc.noaa.gov/"
    request_timeout_seconds: float = Field(60, gt=0, le=3600)
    request_attempts: int = Field(5, ge=1)
    backoff_seconds: float = Field(1, ge=0, le=3600)

    #: A Prefect notification block, as ``type/name``, or ``off``.
    notify_block: str = Field("off", pattern=r"^(off|[a-z0-9-]+/[a-z0-9-]+)$")
    #: Full-disk probabilities from which an alert is sent.
    alert_p_m: float = Field(0.5, ge=0, le=1)
    alert_p_x: float = Field(0.1, ge=0, le=1)
    #: Where people read the page, for the link in an alert.
    site_url: _Url | None = None
    #: The class, as SWPC reports it, from which a flare gets a forecast of its own.
    watch_class: str = Field("M1", pattern=r"^[BCMX]([1-9][0-9]?(\.[0-9])?)?$")

    observation_hours: int = 12
    stride_hours: int = 1
    lead_hours: int = 0
    horizons_hours: Annotated[tuple[int, ...], NoDecode, _Commas] = (12, 24)
    parameters: Annotated[tuple[str, ...], NoDecode, _Commas] = DEFAULT_PARAMETERS

    def as_environment(self) -> dict[str, str]:
        """The settings that were given, as variables for another process."""
        return {
            f"FLAREPIPE_{name.upper()}": ",".join(map(str, v)) if isinstance(v, tuple) else str(v)
            for name, v in self.model_dump(exclude_unset=True).items()
        }


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except UnicodeDecodeError:
        raise InputError(".env is not UTF-8 text. Save it as UTF-8.") from None
    except ValidationError as error:
        # The value itself is left out: a URL may hold a credential.
        faults = (
            f"FLAREPIPE_{str(e['loc'][0]).upper()}: {e['msg'].removeprefix('Value error, ')}"
            for e in error.errors()
        )
        raise InputError("; ".join(faults)) from None
