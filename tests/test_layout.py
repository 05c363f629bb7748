"""The source tree stays small enough to find one's way in."""

from support import ROOT

TABLES = {"_cli", "containers", "rules"}  # a module for each command, container or rule


def test_no_folder_has_more_than_sixteen_modules():
    packages = [path.parent for path in (ROOT / "src").rglob("__init__.py")]
    sizes = {str(p): len(list(p.glob("*.py"))) for p in packages if p.name not in TABLES}
    assert len(sizes) > 20
    assert {folder: size for folder, size in sizes.items() if size > 16} == {}
