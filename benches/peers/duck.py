"""Reading CSV with DuckDB at its quickest: told the dialect and the columns, so that it samples nothing."""

import csv
import glob

import duckdb


def connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    return connection


def read_csv(pattern: str) -> str:
    """The SQL that reads these files, which share a header, as text."""
    with open(next(glob.iglob(pattern)), encoding="utf-8-sig", newline="") as file:
        columns = dict.fromkeys(next(csv.reader(file)), "VARCHAR")
    return f"""read_csv('{pattern}', columns={columns}, header=true, auto_detect=false, quote='"', escape='"')"""
