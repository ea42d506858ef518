"""The worker runs under the user's interpreter, which may have only Python 3.9 and numpy."""

import ast
import json
import subprocess
import sys
from pathlib import Path

import selparity

LIST_IMPORTS = """
import json, sys, types
import numpy, numpy.typing
before = set(sys.modules)
sys.modules["selparity"] = types.ModuleType("selparity")
sys.modules["selparity"].__path__ = [sys.argv[1]]
import selparity.adapters.values.python_worker
print(json.dumps({n: getattr(sys.modules[n], "__file__", None) for n in set(sys.modules) - before}))
"""


def test_the_worker_imports_only_numpy_and_python_3_9_source():
    command = [sys.executable, "-c", LIST_IMPORTS, str(Path(selparity.__file__).parent)]
    files = json.loads(subprocess.check_output(command, timeout=60))
    packages = {name.partition(".")[0] for name in files}
    assert packages - sys.stdlib_module_names - {"numpy"} == {"selparity"}
    own_files = [file for name, file in files.items() if name.startswith("selparity.")]
    assert len(own_files) >= 5
    for file in own_files:
        tree = ast.parse(Path(file).read_text(encoding="utf-8"), file, feature_version=(3, 9))
        keywords = {node.arg for node in ast.walk(tree) if isinstance(node, ast.keyword)}
        assert not keywords & {"slots", "kw_only", "strict"}, file  # of dataclass and zip, in 3.10
