//! The queries of the status pages.
