"""What the user asked to be fitted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from oddsmith.design.families import FAMILIES
from oddsmith.errors import OptionError, check_choice, check_fraction

DESIGNS = ("cohort", "cross-sectional", "trial", "case-control")


@dataclass(frozen=True)
class Spec:
    """The weights and cluster are names of columns, or expressions."""

    formula: str
    event: Any = None
    family: str = "binomial"
    method: str = "ml"
    weights: str | None = None
    sampling_weights: str | None = None
    se: str = "model"
    cluster: str | None = None
    where: str | None = None
    derive: Mapping[str, str] = field(default_factory=dict)
    design: str | None = None
    prevalence: float | None = None

    def __post_init__(self) -> None:
        check_choice("family", self.family, FAMILIES)
        check_choice("method", self.method, ("ml", "firth"))
        check_choice("se", self.se, ("model", "robust"))
        if self.design is not None:
            check_choice("design", self.design, DESIGNS)
        if not isinstance(self.derive, Mapping) or not all(isinstance(k, str) for k in self.derive):
            raise OptionError('derive takes names and expressions: {"bmi": "weight / height^2"}.')
        object.__setattr__(self, "derive", dict(self.derive))
        for option, used in (
            ("event=", self.event is not None),
            ("method='firth'", self.method == "firth"),
            ("design='case-control'", self.design == "case-control"),
        ):
            if used and self.family != "binomial":
                raise OptionError(f"{option} applies only to the binomial family.")
        if self.method == "firth" and self.robust:
            raise OptionError(
                "Firth's method has no robust errors, so it cannot be combined with se='robust', "
                "cluster= or sampling_weights=. Drop one or the other."
            )
        if self.prevalence is not None:
            check_fraction("prevalence", self.prevalence)
            if self.design != "case-control":
                raise OptionError(
                    "prevalence= corrects a case-control sample: add design='case-control'."
                )

    @property
    def robust(self) -> bool:
        return self.se == "robust" or self.cluster is not None or self.sampling_weights is not None
