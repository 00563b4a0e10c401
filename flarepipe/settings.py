"""Every setting, read from ``FLAREPIPE_*`` environment variables or ``.env``."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from flarepipe.errors import InputError
from flarepipe.parameters import DEFAULT_PARAMETERS

FluxScale = Literal["modern", "as-reported"]


def _split_commas(value: Any) -> Any:
    return value.replace(",", " ").split() if isinstance(value, str) else value


_Commas = BeforeValidator(_split_commas)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="FLAREPIPE_",
        env_file=".env",
        env_ignore_empty=True,
        extra="ignore",
        frozen=True,
    )

    home: str = "./flarepipe-data"
    flux_scale: FluxScale = "modern"

    jsoc_url: str = "http://jsoc.stanford.edu/cgi-bin/ajax/"
    hek_url: str = "https://www.lmsal.com/hek/her?"
    ncei_url: str = (
        "https://www.ngdc.noaa.gov/stp/space-weather/swpc-products/"
        "daily_reports/solar_event_reports/"
    )
    swpc_url: str = "https://services.swpc.noaa.gov/"
    request_timeout_seconds: float = Field(60, gt=0)
    request_attempts: int = Field(5, ge=1)
    backoff_seconds: float = Field(1, ge=0)

    observation_hours: int = 12
    stride_hours: int = 1
    lead_hours: int = 0
    horizons_hours: Annotated[tuple[int, ...], NoDecode, _Commas] = (12, 24)
    parameters: Annotated[tuple[str, ...], NoDecode, _Commas] = DEFAULT_PARAMETERS


def load_settings(**overrides: Any) -> Settings:
    try:
        return Settings(**overrides)
    except ValidationError as error:
        # The value itself is left out: a URL may hold a credential.
        faults = (f"FLAREPIPE_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
        raise InputError("; ".join(faults)) from None
