"""Class weights, SMOTE and a tuned threshold for 3% positives. Needs the `imbalance` extra."""

from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from sklearn.datasets import make_classification

from gdcore import LogisticRegression, metrics
from gdcore.model_selection import train_val_test_split

X, y = make_classification(20_000, weights=[0.97], flip_y=0, class_sep=0.8, random_state=0)
X_train, X_val, X_test, y_train, y_val, y_test = train_val_test_split(X, y, stratify=y)

plain = LogisticRegression().fit(X_train, y_train)
weighted = LogisticRegression(class_weight="balanced").fit(X_train, y_train)
resampled = make_pipeline(SMOTE(random_state=0), LogisticRegression()).fit(X_train, y_train)
threshold = metrics.best_threshold(y_val, plain.predict_proba(X_val))

print(f"{'':<16}precision  recall      F1")
for name, predicted in {
    "plain": plain.predict(X_test),
    "class weights": weighted.predict(X_test),
    "SMOTE": resampled.predict(X_test),
    f"threshold {threshold:.2f}": plain.predict_proba(X_test)[:, 1] >= threshold,
}.items():
    scores = (metrics.precision_score, metrics.recall_score, metrics.f1_score)
    print(f"{name:<17}" + "".join(f"{score(y_test, predicted):8.2f}" for score in scores))
