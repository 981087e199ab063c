"""The shared task's metrics, and calibration."""
