"""Containers and Pipeline steps that parametrize the evaluation tests."""

import numpy as np
import pandas as pd
import polars as pl
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from skseq import DWTTransformer

CONTAINERS = {
    "array": lambda values: values[:, None],
    "float32": lambda values: values[:, None].astype(np.float32),
    "numbered": lambda values: pd.DataFrame({"y": values}),
    "dated": lambda values: pd.DataFrame({"y": values}, pd.date_range("2020", periods=len(values))),
    "polars": lambda values: pl.DataFrame({"y": values}),
}
STEPS = {
    "bare": list,
    "scaler": lambda: [StandardScaler()],
    "dwt": lambda: [DWTTransformer(level=1)],
    "undeclared": lambda: [FunctionTransformer(lambda X: 2 * np.asarray(X))],
}
