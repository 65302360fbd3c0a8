"""Titles as words that FTS5 can find.

Its trigram tokenizer finds nothing for a word of two characters, and most Chinese, Japanese and
Korean words have two. So scripts that run their words together are stored as overlapping pairs.
"""

import re
import sqlite3
import unicodedata
from collections.abc import Collection

from sameframe.schemas.video import Video
from sameframe.store.database import Transaction, among

# Thai and Lao, Myanmar, Khmer, 々, kana without its middle dot, Han, Hangul, and rarer Han.
UNSPACED = re.compile(
    "([\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0edf\u1000-\u103f\u1780-\u17d3\u3005-\u3007\u3041-\u3096"
    "\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U000323af]+)"
)
LONGEST_TITLE = 1000  # characters that are indexed
SHORTEST_PREFIX = 3  # fewer letters begin too many words to merge in time
SECURE_DELETE_SINCE = (3, 42)
# What `PRAGMA integrity_check` says of the index. SQLite 3.44 to 3.46.0 also say it of a sound one
# from which words were securely deleted.
INDEX_COMPLAINT = "malformed inverted index for FTS5 table main.title_index"

# Otherwise FTS5 keeps deleted words until it merges the parts of its index that hold them.
_MERGE = "INSERT INTO title_index (title_index) VALUES ('optimize')"


async def index_titles(transaction: Transaction, videos: Collection[Video]) -> None:
    wanted = {
        video.verdict.video_id: words(video.facts.title or "")
        for video in videos
        if video.facts.title or video.verdict.status == "removed"
    }
    if not wanted:
        return
    query = "SELECT video_id, words FROM titles WHERE video_id IN (SELECT value FROM json_each(?))"
    stored = dict(await transaction.run(query, among(wanted)))
    stale = [(video_id,) for video_id, text in stored.items() if wanted.get(video_id, text) != text]
    forgetful = bool(stale) and await _forgets_at_once(transaction)
    await transaction.insert("DELETE FROM titles WHERE video_id IN (VALUES {})", stale)
    await transaction.insert(
        "INSERT OR IGNORE INTO titles (video_id, words) VALUES {}",
        [(video_id, text) for video_id, text in wanted.items() if text != stored.get(video_id, "")],
    )
    if not forgetful and any(not wanted[video_id] for (video_id,) in stale):
        await transaction.run(_MERGE)


async def _forgets_at_once(transaction: Transaction) -> bool:
    """Has FTS5 overwrite deleted words where they lie, if this SQLite can."""
    if sqlite3.sqlite_version_info < SECURE_DELETE_SINCE:
        return False
    if not await transaction.run("SELECT 1 FROM title_index_config WHERE k = 'secure-delete'"):
        await transaction.run(_MERGE)  # for whatever an older SQLite left
        await transaction.run(
            "INSERT INTO title_index (title_index, rank) VALUES ('secure-delete', 1)"
        )
    return True


async def reindex_titles(transaction: Transaction) -> bool:
    """Builds the index afresh. Returns whether the old one had each word in its right place."""
    for statement in (
        "CREATE VIRTUAL TABLE temp.indexed USING fts5vocab(main, title_index, instance)",
        "CREATE TABLE temp.indexed_before AS SELECT * FROM temp.indexed",
        "INSERT INTO title_index (title_index) VALUES ('rebuild')",
    ):
        await transaction.run(statement)
    differ = "EXISTS (SELECT * FROM temp.{} EXCEPT SELECT * FROM temp.{})".format
    [(changed,)] = await transaction.run(
        f"SELECT {differ('indexed', 'indexed_before')} OR {differ('indexed_before', 'indexed')}"
    )
    for table in ("indexed", "indexed_before"):
        await transaction.run(f"DROP TABLE temp.{table}")
    return not changed


def words(title: str) -> str:
    """A run's last character stands alone too, so that every character begins a word."""
    parts = UNSPACED.split(_folded(title[:LONGEST_TITLE]))
    parts[1::2] = [" ".join([*_pairs(run), run[-1]]) for run in parts[1::2]]
    return " ".join(parts)


def match_expression(text: str) -> str:
    """Finds titles with every word of the text. Nothing in it is read as FTS5 syntax."""
    phrases = []
    for word in _folded(text).split():
        for number, part in enumerate(UNSPACED.split(word)):
            if number % 2:
                phrases.append(f'"{" ".join(_pairs(part))}"' if len(part) > 1 else f'"{part}"*')
            elif letters := sum(map(str.isalnum, part)):
                quoted = part.replace('"', " ")
                last = re.split(r"[\W_]+", quoted)[-1] if quoted.isascii() else quoted
                is_prefix = min(letters, len(last)) >= SHORTEST_PREFIX
                phrases.append(f'"{quoted}"*' if is_prefix else f'"{quoted}"')
    return " ".join(phrases)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold().replace("\0", " ")


def _pairs(run: str) -> list[str]:
    return [run[start : start + 2] for start in range(len(run) - 1)]
