"""Fits classical models, converts them as their users would, and compares mlc's answers with their own.

It needs scikit-learn, skl2onnx, onnxmltools, LightGBM and XGBoost. usage: pipelines.py MLC
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import onnx
import onnxmltools
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import cluster, compose, decomposition, ensemble, impute, linear_model, naive_bayes, neighbors, svm
from sklearn import neural_network as neural
from sklearn import preprocessing as prepare
from sklearn.base import is_classifier
from sklearn.pipeline import make_pipeline

NUMBERS = np.random.default_rng(0)
# The last feature is a category.
FULL = np.c_[NUMBERS.standard_normal((900, 5)), NUMBERS.integers(12, size=900)].astype(np.float32)
GAPPED = np.where((NUMBERS.random(FULL.shape) < 0.1) & (np.arange(6) < 5), np.nan, FULL)
AMOUNT = FULL[:, 0] * FULL[:, 1] + FULL[:, 2] + FULL[:, 5] % 3 - 1
TWO, THREE = (AMOUNT > 0).astype(int), np.digitize(AMOUNT, [-0.7, 0.7])
NAMES = np.array(["low", "mid", "high"])[THREE]
TRAINED = 600


def by_columns() -> Any:
    return compose.make_column_transformer((prepare.MinMaxScaler(), [0, 1, 2]), (prepare.OneHotEncoder(), [5]))


CASES: dict[str, tuple[Any, np.ndarray, np.ndarray]] = {
    "scaled logistic": (make_pipeline(prepare.StandardScaler(), linear_model.LogisticRegression()), FULL, NAMES),
    "imputed forest": (make_pipeline(impute.SimpleImputer(), ensemble.RandomForestClassifier(30)), GAPPED, NAMES),
    "two-class forest": (ensemble.ExtraTreesClassifier(31), FULL, TWO),
    "boosting": (ensemble.GradientBoostingClassifier(), FULL, TWO),
    "ridge on columns": (make_pipeline(by_columns(), linear_model.Ridge()), FULL, AMOUNT),
    "components and vectors": (make_pipeline(decomposition.PCA(4), svm.SVC(probability=True)), FULL, THREE),
    "two-class vectors": (svm.SVC(), FULL, np.array(["no", "yes"])[TWO]),
    "vector regression": (make_pipeline(prepare.Normalizer(), svm.SVR()), FULL, AMOUNT),
    "perceptron": (make_pipeline(prepare.RobustScaler(), neural.MLPClassifier(20, max_iter=50)), FULL, NAMES),
    "neighbours": (neighbors.KNeighborsClassifier(), FULL, TWO),
    "naive Bayes": (make_pipeline(prepare.PolynomialFeatures(), naive_bayes.GaussianNB()), FULL, THREE),
    "clusters": (cluster.KMeans(4), FULL, THREE),
    "LightGBM classes": (lightgbm.LGBMClassifier(verbose=-1), GAPPED, THREE),
    "LightGBM categories": (lightgbm.LGBMRegressor(verbose=-1, categorical_feature=[5]), GAPPED, AMOUNT),
    "XGBoost classes": (xgboost.XGBClassifier(), GAPPED, TWO),
    "XGBoost amounts": (xgboost.XGBRegressor(), GAPPED, AMOUNT),
}


def convert(model: Any, x: np.ndarray) -> Any:
    types = [("x", FloatTensorType([None, x.shape[1]]))]
    if isinstance(model, lightgbm.LGBMModel):
        return onnxmltools.convert_lightgbm(model, initial_types=types)
    if isinstance(model, xgboost.XGBModel):
        return onnxmltools.convert_xgboost(model, initial_types=types)
    return skl2onnx.to_onnx(model, x[:1])


def find_fault(mlc: str, model: Any, x: np.ndarray, y: np.ndarray, folder: Path) -> str | None:
    model.fit(x[:TRAINED], y[:TRAINED])
    rows = x[TRAINED:]
    expected = [model.predict(rows), *([model.predict_proba(rows)] if hasattr(model, "predict_proba") else [])]
    likeliest = model.classes_[expected[1].argmax(1)] if len(expected) > 1 else expected[0]
    if expected[0].dtype.kind in "UO":
        expected[0] = np.searchsorted(model.classes_, expected[0])
    onnx.save(convert(model, x), folder / "model.onnx")
    np.savetxt(folder / "rows.csv", rows, "%.9g", ",")
    outputs = [folder / f"{index}.npy" for index in range(len(expected))]
    command = [mlc, "run", "--no-cache", str(folder / "model.onnx"), f"--input=@{folder}/rows.csv"]
    done = subprocess.run(command + [f"--output=@{path}" for path in outputs], capture_output=True, check=False)
    if done.returncode:
        return done.stderr.decode().strip()
    if is_classifier(model):
        printed = subprocess.run([*command, "--top=1"], capture_output=True, text=True, check=True).stdout
        if printed.split()[2::3] != [str(name) for name in likeliest]:
            return "--top names other classes"
    errors = [abs(np.load(path).ravel() - want.ravel()).max() for path, want in zip(outputs, expected, strict=True)]
    return f"it is off by {errors}" if not np.max(errors) <= 1e-4 else None


def main(mlc: str) -> int:
    failures = 0
    for name, case in CASES.items():
        with tempfile.TemporaryDirectory() as scratch:
            fault = find_fault(mlc, *case, Path(scratch))
        failures += fault is not None
        print(f"{name}: {fault or 'the same'}", flush=True)
    print(f"{len(CASES) - failures} passed, {failures} failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
