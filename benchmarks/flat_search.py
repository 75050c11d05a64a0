"""faiss, loaded so that scikit-learn keeps its threads.

scikit-learn lists the BLAS libraries once, and holds them to one thread during a search. faiss's is built on OpenMP,
and holding it leaves scikit-learn itself on one core. So the list is made first.
"""

from importlib import import_module

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

KNeighborsClassifier(1, algorithm="brute").fit(np.eye(2), [0, 1]).predict(np.eye(2))
faiss = import_module("faiss")
