"""Definition of the full model."""

from selparity.core.method import R_METHODS_DIRECTORY, MethodDefinition, RReference
from selparity.methods.unpenalised.options import (
    FINAL_FIT_CAUSES,
    FINAL_FIT_DIAGNOSERS,
    FINAL_FIT_OPTIONS,
)

FULL = MethodDefinition(
    "full",
    "full",
    "every term, no selection",
    "lm, glm, coxph",
    FINAL_FIT_OPTIONS,
    causes=(*FINAL_FIT_CAUSES, "default-penalty"),
    diagnosers=FINAL_FIT_DIAGNOSERS,
    native="selparity.methods.full.native:fit",
    r=RReference(R_METHODS_DIRECTORY / "full.R", "fit_full", ("survival",)),
)
