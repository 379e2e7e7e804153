"""The pipeline, questions, HTTP and systemd."""
