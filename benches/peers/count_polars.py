"""Counts rows by result and code with Polars: `count_polars.py LAYOUT FOLDER`."""

import sys

import polars as pl

from peer import DIAGNOSTIC_LOGS, LAYOUTS, WORDING_LENGTH, Cell, Counts, Files, check_downloads, report, tally


def grouped(folder: str, files: Files) -> pl.LazyFrame:
    cell = pl.col(files.column)
    if files.cell is Cell.CODE_FIRST:
        cell = cell.str.split_exact(":", 0).struct.field("field_0")
    elif files.cell is Cell.WORDING:
        cell = cell.str.head(WORDING_LENGTH)
    return pl.scan_csv(f"{folder}/{files.pattern}", infer_schema=False).group_by(cell).len()


def diagnostic_log(folder: str) -> Counts:
    output = pl.Struct({"rowsCopied": pl.Int64, "rowsSkipped": pl.Int64})
    schema = pl.Schema(
        {"status": pl.String(), "activityType": pl.String(), "properties": pl.Struct({"Output": output})}
    )
    copied, skipped = (
        pl.scan_ndjson(f"{folder}/{DIAGNOSTIC_LOGS}", schema=schema)
        .filter(status="Succeeded", activityType="Copy")
        .select(pl.col("properties").struct.field("Output").struct.unnest())
        .sum()
        .collect(engine="streaming")
        .row(0)
    )
    return Counts(succeeded=copied, failed=skipped)


def count(layout: str, folder: str) -> Counts:
    if layout == "diagnostic-log":
        return diagnostic_log(folder)
    if layout == "datastage":
        manifest = pl.read_csv(f"{folder}/attachments.txt", has_header=False, infer_schema=False, columns=[1])
        return check_downloads(manifest.to_series().to_list())
    frames = pl.collect_all([grouped(folder, files) for files in LAYOUTS[layout]], engine="streaming")
    return tally((value, rows) for frame in frames for value, rows in frame.rows())


if __name__ == "__main__":
    report(lambda: count(sys.argv[1], sys.argv[2]))
