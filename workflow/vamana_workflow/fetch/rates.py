"""The events' false-alarm rates, from the Gravitational Wave Open Science Center."""

from collections.abc import Iterable

import requests
from gwosc.api.v2 import fetch_event_versions
from tenacity import RetryError

from vamana_workflow.fetch.transfer import FetchError
from vamana_workflow.readers.event_names import event_key

__all__ = ["false_alarm_rates"]


def false_alarm_rates(host: str, lists: Iterable[str], events: Iterable[str]) -> dict[str, float]:
    """The rate per year of each event that has one. A later list takes precedence."""
    listed = {}
    try:
        for name in lists:
            select = {"include-default-parameters": "true"}
            for event in fetch_event_versions(catalogs=name, select=select, host=host):
                for parameter in event.get("default_parameters") or ():
                    if parameter["name"] == "far" and parameter["best"] is not None:
                        listed[event_key(event["name"])] = float(parameter["best"])
    except (requests.RequestException, RetryError, KeyError, TypeError, ValueError) as error:
        raise FetchError(f"{host} gave no false-alarm rates ({type(error).__name__})") from error
    return {event: listed[event_key(event)] for event in events if event_key(event) in listed}
