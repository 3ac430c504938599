"""Keeps files that an agent left in the workdir from standing in for modules.

For -c, -m and standard input, Python searches the current folder before all else.
Here that folder is searched last, and only for a module that the operator named.
It cannot simply go to the end of sys.path, since the standard library tries
modules that do not exist, such as msvcrt.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

IMPORT_MACHINERY = ("_frozen_importlib", "importlib", "importlib._bootstrap", "importlib.util")


def is_inside(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


class HideCurrentFolder:
    """Takes the current folder off sys.path.

    Python adds it only after start-up, so this is done as the first finder of an import.
    """

    def __init__(self, current: str) -> None:
        self.current = current
        self.hidden = False
        self.entry = ""  # what was taken off the path

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if self.hidden:
            return
        runs_module = getattr(sys, "argv", [])[:1] == ["-m"]
        if "" in sys.path:
            sys.path.remove("")
            self.hidden = True
        elif runs_module and sys.path[:1] == [self.current]:
            self.entry = sys.path.pop(0)
            self.hidden = True


class FindOperatorsModule:
    """The last finder: looks in the hidden folder for what the operator asked for."""

    def __init__(self, hider: HideCurrentFolder, workdir: str) -> None:
        self.hider = hider
        self.workdir = workdir

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if path is not None or not self.hider.hidden or not self.operator_asked(name):
            return None
        spec = PathFinder.find_spec(name, [self.hider.entry])
        if spec is not None:
            sys.path.append(self.hider.entry)  # for the module's own imports and child processes
        return spec

    def operator_asked(self, name: str) -> bool:
        # As in: python3 -m unittest NAME.test, or python3 -m uvicorn NAME:app
        if any(word.replace(":", ".").split(".")[0] == name for word in sys.argv[1:]):
            return True

        frame = sys._getframe(2)
        while frame.f_back and frame.f_globals.get("__name__") in IMPORT_MACHINERY:
            frame = frame.f_back
        importer = frame.f_globals.get("__name__")
        file = frame.f_code.co_filename

        is_inline_code = importer == "__main__" and file in ("<string>", "<stdin>")
        is_module_option = importer == "runpy"
        return is_inline_code or is_module_option or is_inside(file, self.workdir)


def install() -> None:
    workdir = os.environ.get("NIGHTJAR_GUARDED_DIR")
    try:
        current = os.getcwd()
    except OSError:
        return  # a folder that is gone holds no modules
    if not workdir or not is_inside(current, workdir):
        return

    hider = HideCurrentFolder(current)
    sys.meta_path.insert(0, hider)
    sys.meta_path.append(FindOperatorsModule(hider, workdir))
