"""Time adelie on the cases that arrive on standard input; this runs in adelie's environment."""

import json
import sys
import time
import warnings
from contextlib import redirect_stdout

import adelie
import numpy as np
from scipy import sparse


def fit_case(X, y, family, alpha):
    if family == "cox":
        response = adelie.glm.cox(np.zeros(len(y)), y[:, 0].copy(), y[:, 1].copy())
    elif family == "multinomial":
        response = adelie.glm.multinomial(np.eye(int(y.max()) + 1)[y.astype(int)])
    else:
        response = getattr(adelie.glm, family)(y)
    # glmnet's grid, in place of adelie's, which is shorter.
    options = {"alpha": alpha, "min_ratio": 0.01 if X.shape[0] < X.shape[1] else 1e-4}
    matrix = adelie.matrix.sparse(X) if sparse.issparse(X) else X
    options |= {"progress_bar": False, "intercept": family != "cox"}
    adelie.cv_grpnet(matrix, response, n_folds=10, early_exit=True, **options)
    adelie.grpnet(matrix, response, **options)


def main():
    warnings.simplefilter("ignore")
    for line in sys.stdin:
        case = json.loads(line)
        path, y = case.pop("X"), np.load(case.pop("y"))
        X = sparse.load_npz(path) if path.endswith(".npz") else np.asfortranarray(np.load(path))
        start = time.process_time()
        try:
            with redirect_stdout(sys.stderr):
                fit_case(X, y, **case)
            print(time.process_time() - start, flush=True)
        except (RuntimeError, ValueError, IndexError):
            print("inf", flush=True)


if __name__ == "__main__":
    main()
