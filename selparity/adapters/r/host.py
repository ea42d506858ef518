"""The R worker process. It runs as a script, in the private R's Python, without selparity.

Usage: host.py CHANNEL_MODULE_PATH [R_PROGRAM]
"""

import os
import runpy
import subprocess
import sys

R_OPTIONS = ("--vanilla", "--no-echo")
SERVE = (
    'local({{source(file.path(Sys.getenv("SELPARITY_SCRIPTS"), "bridge.R"), bridge <- new.env());'
    'bridge$serve("/dev/fd/{}", "/dev/fd/{}")}})'
)


def run_embedded(code: str) -> None:
    from rpy2.rinterface_lib import embedded

    embedded.set_initoptions(("selparity", *R_OPTIONS))
    from rpy2 import rinterface

    rinterface.initr(interactive=False, _want_setcallbacks=False)
    rinterface.evalr(code)


def main(channel_path: str, program: str = "") -> None:
    descriptors = runpy.run_path(channel_path)["redirect_standard_streams"]()
    code = SERVE.format(*descriptors)
    if program:  # a user's own R need not have rpy2, nor a library to embed
        subprocess.run([program, *R_OPTIONS], input=code + "\n", text=True, pass_fds=descriptors)
    else:
        run_embedded(code)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
