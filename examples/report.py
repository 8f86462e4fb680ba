"""From a table with text, gaps and a rare class to a report, in one call.

Needs pandas and the `plot` extra.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

import gdcore

# Simulated customers.
rng = np.random.default_rng(0)
n = 8000
plan = rng.choice(["monthly", "yearly", "trial"], n, p=[0.6, 0.3, 0.1])
months, complaints = rng.exponential(20, n).round(), rng.poisson(0.7, n)
risk = expit(
    -3.6 + 2.5 * (plan == "trial") - 2 * (plan == "yearly") - months / 12 + 1.5 * complaints
)
y = np.where(rng.random(n) < risk, "left", "stayed")
months[rng.random(n) < 0.05] = np.nan
customer = [f"C{number:05}" for number in range(n)]
X = pd.DataFrame({"customer": customer, "plan": plan, "months": months, "complaints": complaints})

result = gdcore.evaluate(
    gdcore.LogisticRegression(), X, y, param_grid={"l2": np.logspace(-5, 0, 6)}, min_recall=0.8
)
print(result)
result.to_html("report.html")
print("\nWrote report.html")
