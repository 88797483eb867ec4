"""Libraries that change the process's warning filters or plot settings take turns under this."""

import threading

SETTINGS_LOCK = threading.RLock()
