"""Holds each marked test to its own recording and baseline. See docs/guides/pytest.md."""
