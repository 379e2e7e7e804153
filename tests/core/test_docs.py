from docs.generate import pages


def test_the_reference_tables_are_current():
    stale = [page.name for page, text in pages().items() if page.read_text() != text]
    assert not stale, "run: uv run python -m docs.generate"
