//! Event files: one JSON object per line.
