"""R's check of a problem against the user's inputs, for engines that fit selparity's arrays."""

from selparity.adapters.r.problems import call_with_batch, has_inputs
from selparity.adapters.r.reference import DEFAULT_TIMEOUT
from selparity.adapters.r.requirements import resolve_setup
from selparity.adapters.r.setups import RSetup
from selparity.adapters.r.worker import RWorkerError
from selparity.core.fits import Fits, Status
from selparity.core.problem import Batch


def verify_data(batch: Batch, setup: RSetup) -> Fits | None:
    """Return unsuccessful fits that say why, unless R reads the batch's data as selparity does."""
    if batch.parent is None or not has_inputs(batch.parent):
        return None
    try:
        reply = call_with_batch(
            resolve_setup(setup, batch.family), "verify_batch", batch, {}, DEFAULT_TIMEOUT
        )
    except RWorkerError as error:
        reply = {"status": ["failed"], "message": [str(error)]}
    status = Status[reply["status"][0].upper()]
    if status == Status.OK:
        return None
    fits = Fits.allocate_rows(len(batch), batch.p, len(batch.layout.terms), status)
    fits.messages = dict.fromkeys(range(len(batch)), reply["message"][0])
    return fits
