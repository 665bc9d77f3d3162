"""Counts rows by result and code with DuckDB: `count_duckdb.py LAYOUT FOLDER`."""

import sys

import duckdb

from duck import connect, read_csv
from peer import DIAGNOSTIC_LOGS, LAYOUTS, WORDING_LENGTH, Cell, Counts, Files, check_downloads, report, tally


def grouped(folder: str, files: Files) -> str:
    cell = f'"{files.column}"'
    if files.cell is Cell.CODE_FIRST:
        cell = f"split_part({cell}, ':', 1)"
    elif files.cell is Cell.WORDING:
        cell = f"left({cell}, {WORDING_LENGTH})"
    return f"SELECT {cell}, count(*) FROM {read_csv(f'{folder}/{files.pattern}')} GROUP BY 1"


def diagnostic_log(database: duckdb.DuckDBPyConnection, folder: str) -> Counts:
    output = "STRUCT(rowsCopied BIGINT, rowsSkipped BIGINT)"
    columns = {"status": "VARCHAR", "activityType": "VARCHAR", "properties": f"STRUCT(Output {output})"}
    [(copied, skipped)] = database.sql(f"""
        SELECT sum(properties.Output.rowsCopied), sum(properties.Output.rowsSkipped)
        FROM read_ndjson('{folder}/{DIAGNOSTIC_LOGS}', columns={columns}, hive_partitioning=false)
        WHERE status = 'Succeeded' AND activityType = 'Copy'
    """).fetchall()
    return Counts(succeeded=copied, failed=skipped)


def count(database: duckdb.DuckDBPyConnection, layout: str, folder: str) -> Counts:
    if layout == "diagnostic-log":
        return diagnostic_log(database, folder)
    if layout == "datastage":
        paths = database.sql(f"SELECT #2 FROM read_csv('{folder}/attachments.txt', header=false)").fetchall()
        return check_downloads(path for (path,) in paths)
    groups = database.sql(" UNION ALL ".join(grouped(folder, files) for files in LAYOUTS[layout])).fetchall()
    return tally((value, rows) for value, rows in groups)


if __name__ == "__main__":
    connection = connect()
    report(lambda: count(connection, sys.argv[1], sys.argv[2]))
