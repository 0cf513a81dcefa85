import polars as pl
import pytest


@pytest.fixture
def saved(tmp_path):
    """Writes text, bytes or a frame to a file, and returns its path."""

    def save(content, name="flows.csv"):
        content = content.write_csv() if isinstance(content, pl.DataFrame) else content
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few kilobytes a large file, of many blocks."""
    monkeypatch.setattr("nidsmith.io.text.blocks.HEAD_BYTES", 300)
    monkeypatch.setattr("nidsmith.io.text.blocks.BLOCK_BYTES", 300)
    monkeypatch.setattr("nidsmith.io.text.delimited._PIECE_BYTES", 100)
