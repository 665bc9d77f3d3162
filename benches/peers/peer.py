"""What the peers share: the layouts that they read, and how they report to the benchmark."""

import json
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum, auto

Counts = Counter[str]


class Cell(Enum):
    """How a result column tells a row's code."""

    STATUS = auto()  # Every row loaded, and the cell says how.
    CREATED = auto()  # Every row loaded, and the cell says whether it is new.
    CODE = auto()  # The cell is the code, or `Created`.
    CODE_FIRST = auto()  # `CODE:message`, or nothing.
    WORDING = auto()  # A message alone, or `#N/A`.


@dataclass(frozen=True)
class Files:
    pattern: str
    column: str
    cell: Cell


LAYOUTS = {
    "data-loader": [Files("success*.csv", "STATUS", Cell.STATUS), Files("error*.csv", "ERROR", Cell.CODE_FIRST)],
    "soap": [Files("success*.csv", "STATUS", Cell.STATUS), Files("error*.csv", "ERROR", Cell.WORDING)],
    "bulk1": [Files("result.csv", "Error", Cell.CODE_FIRST)],
    "bulk2": [
        Files("*-success-records.csv", "sf__Created", Cell.CREATED),
        Files("*-failed-records.csv", "sf__Error", Cell.CODE_FIRST),
    ],
    "sfdmu": [Files("target/*_target.csv", "Errors", Cell.WORDING)],
    "workbench": [Files("results.csv", "Status", Cell.CODE)],
    "talend": [Files("rejects.csv", "errorCode", Cell.CODE)],
    "session-log": [Files("copyactivity-logs/*/*/*.txt", "Message", Cell.CODE_FIRST)],
}

DIAGNOSTIC_LOGS = "insights-logs-activityruns/**/PT1H.json"

# The peers are told the only four wordings in the input, and that their first letters tell them apart.
WORDING_LENGTH = 6
WORDINGS = {
    "Requir": "REQUIRED_FIELD_MISSING",
    "Email:": "INVALID_EMAIL_ADDRESS",
    "unable": "UNABLE_TO_LOCK_ROW",
    "Region": "INVALID_OR_NULL_FOR_RESTRICTED_PICKLIST",
}

LOADED = {None, "", "#N/A", "Created", "Item Created", "true"}


def tally(groups: Iterable[tuple[str | None, int]]) -> Counts:
    """Turns rows grouped by their result cell into the names that `loadwatch scan` gives."""
    counts = Counts()
    for value, rows in groups:
        if value is None or value in LOADED:
            counts["succeeded"] += rows
        else:
            counts["failed"] += rows
            counts[WORDINGS.get(value, value)] += rows
    return counts


def check_downloads(paths: Iterable[str]) -> Counts:
    """Neither engine can ask for a file's size, so Python does."""
    counts = Counts()
    for path in paths:
        try:
            counts["succeeded" if os.stat(path).st_size else "FILE_EMPTY"] += 1
        except FileNotFoundError:
            counts["FILE_MISSING"] += 1
    return counts


def report(work: Callable[[], Counts]) -> None:
    began = time.perf_counter()
    counts = work()
    print(json.dumps({"seconds": time.perf_counter() - began, "counts": counts}))
