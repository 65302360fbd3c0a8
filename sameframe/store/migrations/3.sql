-- Format 3 keeps apart what happened, what a video says of itself, and its content.
-- Once it is released, this file is never edited.

-- The events of format 2 wait here, to be admitted as they are when they come from Kafka.
ALTER TABLE ledger RENAME TO format_2_ledger;

-- A removed video's rows are deleted. No column is called `event`, so that a process of the last
-- release that still has the file open fails, and does not write to it.
CREATE TABLE ledger (
    seq INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    key BLOB UNIQUE,
    video INTEGER,
    details INTEGER,
    content INTEGER,
    pictures INTEGER NOT NULL,
    offset INTEGER,
    body BLOB NOT NULL
);

CREATE INDEX ledger_by_video ON ledger (video) WHERE video IS NOT NULL;

CREATE TABLE details (seq INTEGER PRIMARY KEY, digest BLOB NOT NULL, body BLOB NOT NULL);

CREATE INDEX details_by_digest ON details (digest);

-- `gone` is the entry that takes it out of the library. `picture` and `footage` are keys.
CREATE TABLE contents (
    seq INTEGER PRIMARY KEY,
    video INTEGER NOT NULL,
    gone INTEGER,
    video_id TEXT NOT NULL,
    picture BLOB,
    footage BLOB,
    body BLOB NOT NULL
);

CREATE INDEX contents_by_video ON contents (video);

CREATE TABLE fingerprints (
    id INTEGER PRIMARY KEY,
    key BLOB NOT NULL UNIQUE,
    users INTEGER NOT NULL,
    body BLOB NOT NULL
);

CREATE TABLE fetches (video INTEGER PRIMARY KEY, content INTEGER NOT NULL, validators BLOB NOT NULL);

CREATE TABLE removals (video INTEGER PRIMARY KEY, seq INTEGER NOT NULL, time_ns INTEGER NOT NULL);

-- The masked forms of the ids that format 2 stored whole.
CREATE TABLE aliases (alias TEXT PRIMARY KEY, video_id TEXT NOT NULL) WITHOUT ROWID;

ALTER TABLE inbox ADD COLUMN received INTEGER;

-- A Kafka writer's copy had this table of places in the ledger topic.
CREATE TABLE IF NOT EXISTS marks (offset INTEGER PRIMARY KEY, seq INTEGER NOT NULL);

INSERT INTO settings SELECT 'ledger_offset', offset FROM marks ORDER BY offset DESC LIMIT 1;

DROP TRIGGER IF EXISTS entries_come_from_kafka;

DROP TABLE marks;

CREATE TABLE near_misses (
    other_id TEXT NOT NULL,
    video_id TEXT NOT NULL,
    PRIMARY KEY (other_id, video_id)
) WITHOUT ROWID;

-- `entries` is a JSON array: the contents that stood in a video's shortlists, and were not verified.
CREATE TABLE crowds (
    video_id TEXT NOT NULL,
    entries TEXT NOT NULL,
    PRIMARY KEY (video_id, entries)
) WITHOUT ROWID;

-- Format 2 did not search again after a removal or a change of picture.
CREATE TABLE incomplete (video_id TEXT PRIMARY KEY) WITHOUT ROWID;

WITH outdated (id) AS (
    SELECT video_id FROM cases WHERE kind = 'remove'
    UNION SELECT video_id FROM videos WHERE replaced IS NOT NULL
)
INSERT INTO incomplete SELECT video_id FROM ties WHERE other_id IN outdated
UNION SELECT other_id FROM ties WHERE video_id IN outdated;

WITH removed (id) AS (SELECT video_id FROM videos WHERE status = 'removed')
DELETE FROM ties WHERE video_id IN removed OR other_id IN removed;

-- An entry has room for 2^24 steps and not 2^10, and a removed video's uploads have none.
CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    video_id TEXT NOT NULL,
    kind TEXT NOT NULL,
    content BLOB NOT NULL
);

INSERT INTO history SELECT id / 1024 * 16777216 + id % 1024, video_id, kind, content
FROM cases LEFT JOIN (
    SELECT video_id, max(id) AS removal FROM cases WHERE kind = 'remove' GROUP BY 1
) USING (video_id)
WHERE kind != 'seen' OR id > coalesce(removal, 0) ORDER BY id;

DROP TABLE cases;

CREATE INDEX history_by_video ON history (video_id);

CREATE INDEX history_of_operators ON history (id) WHERE kind != 'seen';

-- Consumers keep the highest, so a rebuild must not count again from 1. A first is not listed.
CREATE TABLE revisions (video_id TEXT PRIMARY KEY, revision INTEGER NOT NULL) WITHOUT ROWID;

INSERT INTO revisions SELECT video_id, revision FROM videos WHERE revision > 1;

-- When a chart last listed a video, or an old upload of it was last sent again.
CREATE TABLE mentions (video_id TEXT PRIMARY KEY, at TEXT NOT NULL) WITHOUT ROWID;

ALTER TABLE sightings ADD COLUMN ranked_at TEXT;

ALTER TABLE sightings ADD COLUMN counted_at TEXT;

UPDATE sightings SET ranked_at = iif(rank IS NULL, NULL, seen_at),
    counted_at = iif(view_count IS NULL, NULL, seen_at);

DROP VIEW feeds;

ALTER TABLE videos DROP COLUMN replaced;

ALTER TABLE videos ADD COLUMN placeholders TEXT;

ALTER TABLE videos ADD COLUMN suspects TEXT;

ALTER TABLE videos ADD COLUMN latest TEXT;

ALTER TABLE videos ADD COLUMN earlier TEXT;

ALTER TABLE videos ADD COLUMN failure TEXT;

ALTER TABLE videos ADD COLUMN numbering BLOB;

-- NULL to publish the address. Otherwise its host, which must be public, or '' if that will not do.
ALTER TABLE videos ADD COLUMN thumbnail_withheld TEXT;

ALTER TABLE videos ADD COLUMN video_withheld TEXT;

CREATE VIEW public_hosts AS SELECT value AS host
FROM json_each((SELECT policy FROM policies ORDER BY seq DESC LIMIT 1), '$.public_hosts');

-- The window ends at the newest sighting, so a stopped source leaves its last feed standing.
-- A sighting dated in the future must not empty it.
CREATE VIEW feeds AS
SELECT p.region, p.place, v.video_id, p.cluster_id, v.status, v.title, v.channel_id, v.language,
    v.duration_s, v.published_at,
    iif(v.thumbnail_withheld IS NULL OR v.thumbnail_withheld IN public_hosts, v.thumbnail_url, NULL)
        AS thumbnail_url,
    iif(v.video_withheld IS NULL OR v.video_withheld IN public_hosts, v.video_url, NULL) AS video_url,
    (SELECT copies FROM videos WHERE video_id = p.cluster_id) AS copies,
    (SELECT json_group_array(language) FROM (
        SELECT language FROM videos WHERE video_id = p.cluster_id
        UNION SELECT DISTINCT language FROM videos WHERE duplicate_of = p.cluster_id
    ) WHERE language IS NOT NULL AND language IS NOT v.language) AS also_languages,
    (SELECT json_group_array(region) FROM placings
        WHERE cluster_id = p.cluster_id AND region IS NOT p.region) AS also_regions,
    p.seen_at, p.rank
FROM placings p CROSS JOIN videos v ON v.video_id = p.video_id
WHERE p.seen_at >= coalesce((
    SELECT strftime('%Y-%m-%dT%H:%M:%S', max(seen_at), '-48 hours') FROM videos
    WHERE seen_at < strftime('%Y-%m-%dT%H:%M:%S', 'now', '+1 minute')
), '');

ALTER TABLE placings RENAME TO feed_entries;

ALTER TABLE doubts RENAME TO review_queue;

ALTER TABLE floods RENAME TO spam_flags;
