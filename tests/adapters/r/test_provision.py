import platform
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from selparity.adapters.engine import get_engine
from selparity.adapters.r import conda, pin
from selparity.adapters.r.bridge import close_workers
from selparity.adapters.r.provision import get_prefix, install_once, is_ready, provision_r
from selparity.adapters.r.setups import RSetup
from selparity.core.errors import InputError, SetupError
from selparity.runtime.cache import get_cache_root


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """An empty cache, in a home folder whose name R cannot cope with."""
    close_workers()
    monkeypatch.setenv("SELPARITY_CACHE", str(tmp_path / "José M"))
    yield tmp_path / "José M"
    close_workers()


@pytest.fixture
def no_network(monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv(
            "SELPARITY_CONDA_MIRROR", f"http://127.0.0.1:{unheard.getsockname()[1]}/c"
        )
        monkeypatch.setattr(conda, "_RETRY_COUNT", 0)
        yield


@pytest.mark.extended
def test_a_real_installation_from_start_to_removal(cache, cli):
    (get_prefix() / "lib" / "left by a killed run").mkdir(parents=True)
    command = [sys.executable, "-m", "selparity", "doctor"]
    runs = [subprocess.Popen(command, stdout=-1, stderr=-1, text=True) for _ in range(2)]
    outputs, messages = zip(*(run.communicate() for run in runs), strict=True)
    assert [run.returncode for run in runs] == [0, 0], messages
    assert all("glmnet         5.0" in output for output in outputs)
    assert "".join(messages).count("Installing R") == 1
    assert "50 of 1" in "".join(messages)
    assert not (get_prefix() / "lib" / "left by a killed run").exists()

    (get_prefix() / "lib/R/library/leaps/libs/leaps.so").unlink()
    code, _, message = cli("doctor")
    assert (code, "leaps" in message, "cache --remove r" in message) == (3, True, True)

    link = provision_r()
    (cache / "r" / "my notes").mkdir()
    assert cli("cache", "--remove", "all")[0] == 0
    assert (get_prefix().exists(), link.is_symlink()) == (False, False)
    assert (cache / "r" / "my notes").exists()


def test_an_interrupted_or_moved_installation_is_done_again(tmp_path):
    def interrupted():
        (tmp_path / "a" / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        install_once(tmp_path / "a", interrupted)
    assert not (tmp_path / "a").exists()
    runs = []
    with ThreadPoolExecutor(3) as pool:
        for _ in range(3):
            pool.submit(install_once, tmp_path / "a", lambda: runs.append(time.sleep(0.1)))
    assert (len(runs), is_ready(tmp_path / "a")) == (1, True)
    assert not is_ready((tmp_path / "a").rename(tmp_path / "b"))


def test_a_cache_reached_through_a_link_is_the_same_cache(monkeypatch, tmp_path):
    installed = provision_r()
    (tmp_path / "link").symlink_to(get_cache_root())
    monkeypatch.setenv("SELPARITY_CACHE", str(tmp_path / "link"))
    assert is_ready(get_prefix())
    assert provision_r() == installed


def test_no_network_exits_3_with_the_remedy(cache, no_network, cli):
    code, output, message = cli("doctor")
    assert (code, "numba" in output) == (3, True)
    assert "connect to the network once" in message.splitlines()[-1]


def test_an_unwritable_cache_names_the_remedy(cache):
    cache.write_text("a file, where a folder is needed")
    with pytest.raises(SetupError, match="SELPARITY_CACHE"):
        provision_r()


@pytest.mark.parametrize(
    ("system", "machine", "remedy"),
    [("Windows", "AMD64", "WSL"), ("Linux", "s390x", "SELPARITY_R")],
)
def test_other_platforms_say_what_to_do(monkeypatch, system, machine, remedy):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: machine)
    with pytest.raises(SetupError, match=remedy):
        provision_r()


def test_a_platform_without_a_pin_says_so(cache, no_network, monkeypatch, capsys):
    monkeypatch.setattr(pin, "PINS", cache)
    with pytest.raises(SetupError):
        provision_r()
    assert "no pinned R" in capsys.readouterr().err


def test_choices_of_r():
    setup = RSetup.from_choice("R=4.4, glmnet=4.1-8,r-rms")
    assert setup.specs == ("r-base=4.4", "r-glmnet=4.1_8", "r-rms")
    for text in ("bioconda::limma", "glmnet[channel=other]", "MASS::UScrime"):
        with pytest.raises(InputError, match="choice of R"):
            RSetup.from_choice(text)


def test_an_r_of_ones_own(cli, monkeypatch):
    own = provision_r() / "bin" / "Rscript"
    assert get_engine(f"r:{own}").get_versions() == get_engine("r").get_versions()
    arguments = "r:mtcars", "--y", "mpg", "--method", "both-aic", "--engine", "r"
    assert cli("check", *arguments, "--against", f"r:{own}")[0] == 0
    monkeypatch.setenv("SELPARITY_R", "/no/such/R")
    code, _, message = cli("doctor")
    assert (code, "/no/such/R" in message) == (3, True)
