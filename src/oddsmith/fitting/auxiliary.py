"""Small models of the outcome on another model's linear predictor."""

from dataclasses import replace

from oddsmith.arrays import Array
from oddsmith.data.frame import Frame
from oddsmith.design.exclusions import Exclusions
from oddsmith.design.spec import Spec
from oddsmith.design.subjects import Subjects
from oddsmith.design.training import encode
from oddsmith.fitting.estimate import fit_model
from oddsmith.formula.names import Names
from oddsmith.formula.parser import parse_expression
from oddsmith.formula.terms import expand
from oddsmith.model import Model


def regress_on(spec: Spec, subjects: Subjects, linear: Array, right: str) -> Model:
    """`right` is a formula's right side in `eta`. Rows where that is NaN are left out."""
    frame = Frame.of({"eta": linear}, len(linear))
    plain = replace(spec, method="ml", prevalence=None)
    own = replace(subjects, frame=frame, learned={}, exclusions=Exclusions(len(linear)))
    return fit_model(encode(plain, own, expand(parse_expression(right, Names(frame)), list)))
