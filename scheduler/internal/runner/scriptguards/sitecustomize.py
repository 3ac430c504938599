"""Python imports this at start-up, since Nightjar puts its folder on PYTHONPATH."""

import os
import sys

if sys.version_info >= (3, 4):  # noqa: UP036 - a script may run any Python
    import nightjar_guard

    nightjar_guard.install()

# This file hides the installation's own sitecustomize, which must still run.
_self = sys.modules.pop("sitecustomize")
sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
try:
    __import__("sitecustomize")
except ImportError:
    pass
finally:
    sys.modules.setdefault("sitecustomize", _self)
