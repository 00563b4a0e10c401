"""The whole-Sun part: the full disk's forecast from flare history and SWPC's bulletins alone."""

import numpy as np
import polars as pl
import torch
from torch import Tensor, nn

from flarepipe.inputs.features import as_matrix
from flarepipe.model.family import Probabilities
from flarepipe.network.loop import one_thread
from flarepipe.network.ordered import OrderedLinear, class_probabilities
from flarepipe.periods import DISK_PERIODS, REGION_PERIODS

#: Each path does without the features whose names start so. The first that has its inputs serves.
_PATHS = {
    "all": (),
    "without_swpc": ("swpc_",),
    "without_radio": ("radio_",),
    "without_bulletins": ("swpc_", "radio_"),
    "without_flares": ("flares_",),
}
#: A path that fewer days, and under half of all days, could train would only displace a better one.
_ENOUGH_DAYS = 730
#: Less than one rotation says little of the flare rates. The regions then forecast alone.
_FEWEST_DAYS = 27


class WholeSun(nn.Module):
    """For each path and period, one ordered regression."""

    fitted: Tensor

    def __init__(self, features: list[str]) -> None:
        super().__init__()
        self.names = {
            path: [name for name in features if not name.startswith(left_out)]
            for path, left_out in _PATHS.items()
        }
        self.paths = nn.ModuleDict(
            {
                path: nn.ModuleList(OrderedLinear(len(names), 1) for _ in DISK_PERIODS)
                for path, names in self.names.items()
            }
        )
        self.register_buffer("fitted", torch.zeros(len(_PATHS), dtype=torch.bool))

    @one_thread()
    def fit(self, features: pl.DataFrame, levels: np.ndarray, *, days: int) -> None:
        """``levels`` is rows × periods × flux levels, for rows spread evenly over ``days``."""
        for index, (path, regressions) in enumerate(self.paths.items()):
            inputs = torch.from_numpy(as_matrix(features, self.names[path]))
            complete = int(inputs.isfinite().all(1).sum())
            path_days = days * complete / max(len(inputs), 1)
            if path_days < max(min(_ENOUGH_DAYS, days / 2), _FEWEST_DAYS):
                continue
            self.fitted[index] = True
            for regression, targets in zip(
                regressions.children(), torch.tensor(levels).split(1, 1), strict=True
            ):
                assert isinstance(regression, OrderedLinear)
                regression.fit(inputs, targets, penalty=0.03 + 40 / path_days, stiffness=0.3)

    def predict(self, features: pl.DataFrame, *, without: tuple[str, ...] = ()) -> Probabilities:
        """NaN where no path has its inputs. Features that start with ``without`` are not used."""
        values = np.full((features.height, len(DISK_PERIODS), 3), np.nan, np.float32)
        for fitted, (path, regressions) in zip(self.fitted, self.paths.items(), strict=True):
            if fitted and not any(name.startswith(without) for name in self.names[path]):
                inputs = torch.from_numpy(as_matrix(features, self.names[path]))
                found = [class_probabilities(each(inputs)) for each in regressions.children()]
                values = np.where(np.isnan(values), torch.cat(found, 1).numpy(), values)
        nested = values[:, : len(REGION_PERIODS)]
        np.maximum.accumulate(nested, axis=1, out=nested)
        return Probabilities(list(DISK_PERIODS), values)
