import errno

import pytest


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (MemoryError("Unable to allocate 8 GiB"), "error: out of memory: Unable to allocate 8 GiB"),
        (MemoryError(), "error: out of memory\n"),
        (OSError(errno.EMFILE, "Too many open files"), "Too many open files"),
        (KeyError("slope"), "error: internal error (KeyError: 'slope')"),
    ],
)
def test_an_internal_error_is_one_line_and_not_a_difference(cli, monkeypatch, error, expected):
    def raise_error(*arguments, **keywords):
        raise error

    monkeypatch.setattr("selparity.api.check.check", raise_error)
    code, _, message = cli("check")
    assert code == 3
    assert expected in message
    assert message.count("\n") == 1
    monkeypatch.setenv("SELPARITY_TRACEBACK", "1")
    assert "raise_error" in cli("check")[2]


def test_an_interrupt_is_not_a_difference(cli, monkeypatch):
    def raise_interrupt(*arguments, **keywords):
        raise KeyboardInterrupt

    monkeypatch.setattr("selparity.api.check.check", raise_interrupt)
    assert cli("check")[0] == 130
