"""Turns text into vectors, with a model on this device or a server that the user chose."""

import os

# Both are read once, when their library loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports to its maker unless told not to.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # The matrices are small, and idle threads spin.
