"""The error that a crashed or timed-out task raises."""

from selparity.core.fits import Fits, Status


class WorkerError(Exception):
    """A call crashed or timed out, possibly because of one replicate."""

    def __init__(self, message: str, status: Status = Status.FAILED) -> None:
        super().__init__(message, status)
        self.message = message
        self.status = status

    def build_fits(self, size: int, columns: int = 0, terms: int = 0) -> Fits:
        fits = Fits.allocate_rows(size, columns, terms, self.status)
        fits.messages = dict.fromkeys(range(size), self.message)
        return fits
