-- Format 2, the first that was released. This file is never edited.

CREATE TABLE settings (name TEXT PRIMARY KEY, value NOT NULL) WITHOUT ROWID;

CREATE TABLE ledger (
    seq INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    key BLOB UNIQUE,
    event BLOB NOT NULL
);

CREATE TABLE cases (
    id INTEGER PRIMARY KEY,
    video_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    content BLOB NOT NULL
);

CREATE INDEX cases_by_video ON cases (video_id);

CREATE INDEX cases_of_people ON cases (id) WHERE kind != 'seen';

CREATE TABLE ties (
    video_id TEXT NOT NULL,
    other_id TEXT NOT NULL,
    PRIMARY KEY (video_id, other_id)
) WITHOUT ROWID;

CREATE INDEX ties_by_other ON ties (other_id);

CREATE TABLE policies (seq INTEGER PRIMARY KEY, at TEXT NOT NULL, policy TEXT NOT NULL);

CREATE TABLE verdicts (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    seq INTEGER NOT NULL,
    video_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    verdict TEXT NOT NULL,
    UNIQUE (video_id, revision)
);

CREATE TABLE videos (
    video_id TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    status TEXT NOT NULL,
    duplicate_of TEXT,
    distance INTEGER,
    since INTEGER,
    copies INTEGER NOT NULL,
    digest BLOB,
    phash BLOB,
    dhash BLOB,
    footage BLOB,
    footage_since INTEGER,
    replaced INTEGER,
    seen_at TEXT,
    pinned TEXT,
    apart TEXT,
    takedown INTEGER NOT NULL,
    title TEXT,
    channel_id TEXT,
    language TEXT,
    duration_s REAL,
    aspect_ratio REAL,
    published_at TEXT,
    thumbnail_url TEXT,
    video_url TEXT
);

CREATE INDEX videos_by_status ON videos (status);

CREATE INDEX videos_by_original ON videos (duplicate_of) WHERE duplicate_of IS NOT NULL;

CREATE TABLE sightings (
    video_id TEXT NOT NULL,
    region TEXT NOT NULL,
    seen_at TEXT NOT NULL,
    rank INTEGER,
    view_count INTEGER,
    PRIMARY KEY (video_id, region)
) WITHOUT ROWID;

CREATE VIEW visible_videos AS
SELECT video_id, status, copies, title, channel_id, language, duration_s, aspect_ratio,
    published_at, thumbnail_url, video_url,
    (SELECT json_group_array(region) FROM sightings s WHERE s.video_id = v.video_id) regions
FROM videos v WHERE status IN ('unique', 'related', 'failed');

CREATE INDEX videos_by_time ON videos (seen_at, video_id, status);

CREATE INDEX copies_by_language ON videos (duplicate_of, language)
    WHERE duplicate_of IS NOT NULL;

CREATE INDEX copies_by_channel ON videos (channel_id, duplicate_of, since)
    WHERE duplicate_of IS NOT NULL;

CREATE TABLE listings (
    video_id TEXT NOT NULL,
    region TEXT NOT NULL,
    cluster_id TEXT NOT NULL,
    precedence TEXT NOT NULL,
    rank INTEGER,
    seen_at TEXT NOT NULL,
    PRIMARY KEY (video_id, region)
) WITHOUT ROWID;

CREATE INDEX listings_by_precedence ON listings (cluster_id, region, precedence);

CREATE INDEX listings_by_time ON listings (cluster_id, region, seen_at);

CREATE INDEX listings_by_rank ON listings (cluster_id, region, rank, seen_at)
    WHERE rank IS NOT NULL;

CREATE TABLE placings (
    cluster_id TEXT NOT NULL,
    region TEXT NOT NULL,
    video_id TEXT NOT NULL,
    rank INTEGER,
    seen_at TEXT NOT NULL,
    place TEXT NOT NULL,
    PRIMARY KEY (cluster_id, region)
) WITHOUT ROWID;

CREATE INDEX placings_in_order ON placings (region, place, seen_at);

CREATE VIEW feeds AS
SELECT p.region, p.place, v.video_id, coalesce(v.duplicate_of, v.video_id) AS cluster_id, v.status, v.title, v.channel_id, v.language,
    v.duration_s, v.published_at, v.thumbnail_url, v.video_url,
    (SELECT copies FROM videos WHERE video_id = coalesce(v.duplicate_of, v.video_id)) AS copies,
    (SELECT json_group_array(language) FROM (
        SELECT language FROM videos WHERE video_id = coalesce(v.duplicate_of, v.video_id)
        UNION SELECT DISTINCT language FROM videos WHERE duplicate_of = coalesce(v.duplicate_of, v.video_id)
    ) WHERE language IS NOT NULL AND language IS NOT v.language) AS also_languages,
    (SELECT json_group_array(region) FROM placings
        WHERE cluster_id = coalesce(v.duplicate_of, v.video_id) AND region IS NOT p.region) AS also_regions, p.seen_at, p.rank
FROM placings p CROSS JOIN videos v ON v.video_id = p.video_id
WHERE p.seen_at >= coalesce((
    SELECT strftime('%Y-%m-%dT%H:%M:%S', max(seen_at), '-48 hours') FROM videos
    WHERE seen_at < strftime('%Y-%m-%dT%H:%M:%S', 'now', '+1 minute')
), '');

CREATE TABLE titles (
    id INTEGER PRIMARY KEY,
    video_id TEXT NOT NULL UNIQUE,
    words TEXT NOT NULL
);

CREATE VIRTUAL TABLE title_index USING fts5(
    words, content = titles, content_rowid = id, columnsize = 0, prefix = 1,
    tokenize = "unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
);

CREATE TRIGGER title_added AFTER INSERT ON titles BEGIN
    INSERT INTO title_index (rowid, words) VALUES (NEW.id, NEW.words);
END;

CREATE TRIGGER title_dropped AFTER DELETE ON titles BEGIN
    INSERT INTO title_index (title_index, rowid, words) VALUES ('delete', OLD.id, OLD.words);
END;

CREATE TABLE doubts (
    video_id TEXT PRIMARY KEY,
    other_id TEXT NOT NULL,
    margin REAL NOT NULL
) WITHOUT ROWID;

CREATE INDEX doubts_by_margin ON doubts (margin);

CREATE TABLE floods (
    channel_id TEXT NOT NULL,
    cluster_id TEXT NOT NULL,
    PRIMARY KEY (channel_id, cluster_id)
) WITHOUT ROWID;

CREATE INDEX floods_by_cluster ON floods (cluster_id);

CREATE TABLE clearances (channel_id TEXT PRIMARY KEY, seq INTEGER NOT NULL) WITHOUT ROWID;

CREATE TABLE flags (
    position INTEGER PRIMARY KEY,
    channel_id TEXT NOT NULL,
    flagged INTEGER NOT NULL
);

CREATE TABLE inbox (id INTEGER PRIMARY KEY, upload BLOB NOT NULL);

CREATE TABLE charts (region TEXT PRIMARY KEY, seen_at TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE charted (
    video_id TEXT NOT NULL,
    region TEXT NOT NULL,
    rank INTEGER NOT NULL,
    PRIMARY KEY (video_id, region)
) WITHOUT ROWID;

CREATE INDEX charted_by_region ON charted (region);

CREATE INDEX videos_with_hashes_only ON videos (since) WHERE digest IS NULL AND footage IS NULL AND (phash IS NOT NULL OR dhash IS NOT NULL);
