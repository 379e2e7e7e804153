"""The SQLite record of runs, requests, questions and timings."""
