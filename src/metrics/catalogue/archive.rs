//! Archiving and pruning. A sync has these only when it is archived.

metrics! {
    ARCHIVE_UP: Gauge "loadwatch_archive_up" ["sync"] "1 when the last archive pass did all its work, else 0.";
    ARCHIVE_ERROR: Gauge "loadwatch_archive_error_info" ["sync", "reason"] "Present while archive passes fail.";
    ARCHIVE_LAST_SUCCESS: Gauge "loadwatch_archive_last_success_timestamp_seconds" ["sync"]
        "When an archive pass last did all its work.";
    ARCHIVED_FILES: Counter "loadwatch_archived_files_total" ["sync"] "Files put into archives.";
    PRUNED_ARCHIVES: Counter "loadwatch_pruned_archives_total" ["sync"] "Archives deleted for their age.";
    ARCHIVE_SIZE: Gauge "loadwatch_archive_size_bytes" ["sync"] "Size of the archives in the sync's archive folder.";
}
