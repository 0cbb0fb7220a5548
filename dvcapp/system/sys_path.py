"""A lock that keeps a new process from inheriting a half-changed `sys.path`.

While OpenCV is being imported, its own folder is on `sys.path`, where its `typing` package hides
the standard library's. A process that another thread spawns at that moment fails to start. So hold
this lock both to import OpenCV in a background thread and to spawn a process.
"""

import threading

SYS_PATH_LOCK = threading.Lock()
