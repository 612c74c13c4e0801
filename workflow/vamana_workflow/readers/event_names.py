"""What events are called."""

import re
from pathlib import Path

__all__ = ["NAME", "event_key", "event_name"]

NAME = re.compile(
    r"(?<![a-z0-9])(?:GW(?P<date>\d{6})(?P<time>_\d{6})?(?!\d)|S(?P<day>\d{6})(?P<letters>[a-z]+))",
    re.IGNORECASE,
)
_OGC2_NAME = re.compile(r"(?<!\d)(\d{6})_(\d\d)H_(\d\d)M_(\d\d)UTC")
_STOCK_STEMS = ("posterior", "posterior_samples", "samples", "result", "pesummary")
# The events that GWOSC and GWTC-1 and 2 call by their date alone, and GWTC-2.1 by their time too.
# Dropping the time from any other name is wrong: GW190521_074359 is not GW190521.
_LONG_NAMES = {
    name[:8]: name
    for name in (
        *("gw150914_095045", "gw151012_095443", "gw151226_033853", "gw170104_101158"),
        *("gw170608_020116", "gw170729_185629", "gw170809_082821", "gw170814_103043"),
        *("gw170817_124104", "gw170818_022509", "gw170823_131358", "gw190412_053044"),
        *("gw190425_081805", "gw190521_030229", "gw190814_211039"),
    )
}


def _name_in(text: str) -> str | None:
    if match := NAME.search(text):
        return match[0].upper() if match["date"] else match[0].capitalize()
    if match := _OGC2_NAME.search(text):
        return "GW{}_{}{}{}".format(*match.groups())
    return None


def event_name(path: Path) -> str:
    """The first name like GW150914, GW190521_074359 or S190814bv in a file's, or else its stem.

    A file with a stock name, such as posterior_samples.dat, is named by its folder.
    """
    stem = Path(path.name.removesuffix(".gz")).stem
    if stem.casefold() in _STOCK_STEMS and path.parent.name:
        named = (name for folder in path.parents[:3] if (name := _name_in(folder.name)))
        return next(named, path.parent.name)
    return _name_in(stem) or stem


def event_key(name: str) -> str:
    """One spelling for an event's short and long names, in any letter case."""
    return _LONG_NAMES.get(name.casefold(), name.casefold())
