"""Does the join of `loadwatch retry` or `loadwatch reconcile` with DuckDB: `join_duckdb.py retry|reconcile`.

It reads the pairs in `input` and the file `source.csv`, and writes `joined.csv`.
"""

import sys
from pathlib import Path

import duckdb

from duck import connect, read_csv
from peer import Counts, report


def results(kind: str, columns: str) -> str:
    """The rows of every success or error file, each with its run's place in time."""
    files = sorted(Path("input").glob(f"{kind}*.csv"), key=lambda file: file.stat().st_mtime)
    selects = (f"SELECT {run} AS run, {columns} FROM {read_csv(str(file))}" for run, file in enumerate(files))
    return f"({' UNION ALL '.join(selects)})"


def retry() -> str:
    return f"""
        WITH failed AS MATERIALIZED {results("error", "* EXCLUDE (ERROR)")},
             tried AS (SELECT run, EXT_ID FROM failed UNION ALL {results("success", "EXT_ID")})
        SELECT failed.* EXCLUDE (run) FROM failed
        ANTI JOIN tried ON tried.EXT_ID = failed.EXT_ID AND tried.run > failed.run
    """


def reconcile() -> str:
    return f"""
        WITH latest AS (
            SELECT EXT_ID, arg_max_null(id, run) AS id, arg_max_null(error, run) AS error
            FROM ({results("success", "EXT_ID, ID AS id, NULL AS error")}
                  UNION ALL {results("error", "EXT_ID, NULL AS id, ERROR AS error")})
            GROUP BY EXT_ID
        ), source AS (SELECT row_number() OVER () AS place, EXT_ID FROM {read_csv("source.csv")})
        SELECT EXT_ID AS key,
               CASE WHEN id IS NOT NULL THEN 'succeeded' WHEN error IS NOT NULL THEN 'failed' ELSE 'missing' END
                   AS result,
               id, split_part(error, ':', 1) AS code, error AS message
        FROM source LEFT JOIN latest USING (EXT_ID) ORDER BY place
    """


def write(database: duckdb.DuckDBPyConnection, query: str) -> Counts:
    [(rows,)] = database.execute(f"COPY ({query}) TO 'joined.csv'").fetchall()
    return Counts(rows=rows)


if __name__ == "__main__":
    connection = connect()
    report(lambda: write(connection, {"retry": retry, "reconcile": reconcile}[sys.argv[1]]()))
