"""Definition of univariable screening."""

from selparity.core.method import R_METHODS_DIRECTORY, MethodDefinition, RReference
from selparity.core.options import Option, make_number_parser
from selparity.methods.unpenalised.options import FINAL_FIT_CAUSES, FINAL_FIT_OPTIONS

UNIVARIABLE_P = MethodDefinition(
    "univariable-p",
    "univariable",
    "screening by each term's own p-value",
    "add1",
    (Option("alpha", make_number_parser(0, 1), 0.05, "significance level"), *FINAL_FIT_OPTIONS),
    {"criterion": "p"},
    causes=FINAL_FIT_CAUSES,
    native="selparity.methods.univariable.native:fit",
    r=RReference(R_METHODS_DIRECTORY / "univariable.R", "fit_univariable", ("survival",)),
)
