-- The tables of version 1. The other two files make them version 2.
-- Times are milliseconds since 1970, UTC. A week is the time at which its Monday starts.

-- The id of a pruned record never names another. Version 2 takes ids from `store.last_id`.
CREATE TABLE records (
    id              INTEGER PRIMARY KEY AUTOINCREMENT,
    started_ms      INTEGER NOT NULL,
    function        TEXT NOT NULL,
    tag             TEXT NOT NULL, -- '' if there is none
    idempotency_key TEXT,
    needs_review    INTEGER NOT NULL,
    in_doubt        INTEGER NOT NULL,
    resolved_ms     INTEGER,
    note            TEXT,
    record          TEXT NOT NULL  -- the whole record, as JSON
) STRICT;

-- The tally. Its sums are committed with the records, and outlive them.
CREATE TABLE weekly_calls (
    week_ms   INTEGER NOT NULL,
    function  TEXT NOT NULL,
    tag       TEXT NOT NULL,
    class     TEXT NOT NULL,
    calls     INTEGER NOT NULL,
    recovered INTEGER NOT NULL,
    to_review INTEGER NOT NULL,
    in_doubt  INTEGER NOT NULL,
    PRIMARY KEY (week_ms, function, tag, class)
) STRICT, WITHOUT ROWID;

CREATE TABLE weekly_retries (
    week_ms  INTEGER NOT NULL,
    function TEXT NOT NULL,
    tag      TEXT NOT NULL,
    class    TEXT NOT NULL,
    nth      INTEGER NOT NULL, -- 1, 2, 3, or 4 for any later retry of the class
    tried    INTEGER NOT NULL,
    paid_off INTEGER NOT NULL,
    time_ms  INTEGER NOT NULL,
    PRIMARY KEY (week_ms, function, tag, class, nth)
) STRICT, WITHOUT ROWID;

-- Records that went to the log because they could not be stored.
CREATE TABLE weekly_unstored (
    week_ms INTEGER PRIMARY KEY,
    records INTEGER NOT NULL
) STRICT;
