"""From a classifier's margins to the probability that its label is right (Platt scaling)."""

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression


def fit_platt(evidence: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The weights of `evidence` `[labels, features]` in the log-odds that a label is `right`, and then a bias."""
    # One doubtful label of each outcome keeps the fit defined on any sample.
    evidence, right = np.r_[evidence, np.zeros((2, evidence.shape[1]))], np.r_[right, False, True]
    fitted = LogisticRegression().fit(evidence, right)
    return np.r_[fitted.coef_[0], fitted.intercept_]


def label_probability(evidence: np.ndarray, platt: np.ndarray | None) -> np.ndarray:
    """`[labels]`, or NaN from a model that was stored without a calibration."""
    if platt is None:
        return np.full(len(evidence), np.nan)
    # An earlier model was fitted to only the first columns.
    return expit(evidence[:, : len(platt) - 1] @ platt[:-1] + platt[-1])
