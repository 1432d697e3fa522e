"""An installation of lorelog that a test may take apart."""

import shutil
import sysconfig
import venv


class RemovableEnvironment:
    """A virtual environment that borrows the packages of the one that runs the tests."""

    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.python = folder / "bin" / "python"
        self._folder = folder
        self._link = next(folder.glob("lib/*/site-packages")) / "borrowed.pth"
        self._link.write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!a})\n")

    def remove(self, part, data_directory):
        if part == "interpreter":
            shutil.rmtree(self._folder)
        else:
            {"package": self._link, "hook script": data_directory / "hook.py"}[part].unlink()
