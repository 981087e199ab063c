"""Measuring a model against labels: the 2021 shared task's metrics, errors and calibration."""
