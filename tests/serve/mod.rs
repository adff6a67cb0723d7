//! The server, its page and the report.
