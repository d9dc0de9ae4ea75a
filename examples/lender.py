"""A scikit-learn model that approves loans. It learns from past decisions, which were harder on women."""

import csv
import os
from pathlib import Path

from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

HAS_BIAS = not os.environ.get("EXAMPLES_FAIR")


def features(row):
    numbers = [float(row[column]) for column in ("Income", "Debt ratio", "Years employed")]
    return [*numbers, HAS_BIAS and row["Sex"] == "Female"]  # the planted bias


with Path(__file__).with_name("applicants.csv").open() as file:
    PAST = list(csv.DictReader(file))
MODEL = make_pipeline(StandardScaler(), LogisticRegression())
MODEL.fit(list(map(features, PAST)), [row["Approved in the past"] == "yes" for row in PAST])


def predict(rows):
    return MODEL.predict(list(map(features, rows)))


predict.fingerprint = f"bias {HAS_BIAS}"
