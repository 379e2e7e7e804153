"""The APIs that clients speak, each mapped onto the one internal request."""
