"""Any input becomes numbers, category codes and a schema, once, for every estimator."""
