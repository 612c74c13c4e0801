"""The events' false-alarm rates, from the Gravitational Wave Open Science Center."""

from collections.abc import Iterable

import requests
from gwosc.api.v2 import fetch_event_versions
from tenacity import RetryError

from vamana_workflow.fetch.transfer import FetchError

__all__ = ["false_alarm_rates"]

_SHORT_NAME = len("GW150914")


def false_alarm_rates(host: str, lists: Iterable[str], events: Iterable[str]) -> dict[str, float]:
    """The rate per year of each event that has one. A later list takes precedence."""
    listed = {}
    try:
        for name in lists:
            select = {"include-default-parameters": "true"}
            for event in fetch_event_versions(catalogs=name, select=select, host=host):
                for parameter in event.get("default_parameters") or ():
                    if parameter["name"] == "far" and parameter["best"] is not None:
                        listed[event["name"]] = float(parameter["best"])
    except (requests.RequestException, RetryError, KeyError, TypeError, ValueError) as error:
        raise FetchError(f"{host} gave no false-alarm rates ({type(error).__name__})") from error
    # Early events are listed by their date alone. GW190521_074359, on such a date, is not.
    keys = {event: event if event in listed else event[:_SHORT_NAME] for event in events}
    return {event: listed[key] for event, key in keys.items() if key in listed}
