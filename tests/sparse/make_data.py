"""Writes data/ with SciPy: one matrix in each format that scipy.sparse.save_npz knows."""

from pathlib import Path

import numpy as np
import scipy.sparse  # type: ignore[import-not-found, import-untyped, unused-ignore]

DATA = Path(__file__).parent / "data"
matrix = np.array([[1, 0, 0, 2], [0, 3, 0, 0]], np.float32)

for kind in ("coo", "csr", "csc", "dia"):
    scipy.sparse.save_npz(DATA / f"{kind}.npz", scipy.sparse.coo_array(matrix).asformat(kind))
scipy.sparse.save_npz(DATA / "bsr.npz", scipy.sparse.bsr_array(matrix, blocksize=(2, 2)))
scipy.sparse.save_npz(DATA / "rank_3.npz", scipy.sparse.coo_array(matrix.reshape(2, 2, 2)))
np.savez(DATA / "bad_index.npz", format=b"csr", shape=[1, 2], indptr=[0, 1], indices=[2], data=[1.0])
