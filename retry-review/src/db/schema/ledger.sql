CREATE TABLE history (
    item_id    INTEGER NOT NULL,
    started_ms INTEGER NOT NULL,
    ended_ms   INTEGER NOT NULL,
    record     TEXT NOT NULL
) STRICT;
CREATE INDEX history_of_item ON history (item_id);

-- The effects that put an item in doubt.
CREATE TABLE doubts (
    item_id         INTEGER NOT NULL,
    function        TEXT NOT NULL,
    idempotency_key TEXT,
    started_ms      INTEGER NOT NULL,
    is_protected    INTEGER NOT NULL, -- the service would know a repeat by its key
    is_certain      INTEGER NOT NULL, -- it returned a success, which a later failure hid
    intent_id       INTEGER,          -- set if its process fell silent, and may yet come back
    was_applied     INTEGER,          -- set by `reconcile`
    part_of         TEXT              -- the function and key of each effect around it, as JSON
) STRICT;
CREATE INDEX doubts_of_item ON doubts (item_id);
CREATE INDEX doubts_of_intent ON doubts (intent_id) WHERE intent_id IS NOT NULL;

-- Effects that have begun, and whose outermost call has not ended.
CREATE TABLE intents (
    id              INTEGER PRIMARY KEY,
    process_id      INTEGER NOT NULL,
    started_ms      INTEGER NOT NULL,
    function        TEXT NOT NULL,
    idempotency_key TEXT,
    job_function    TEXT NOT NULL, -- the outermost call with a key, or the effect itself
    job_key         TEXT,
    is_protected    INTEGER NOT NULL,
    later_success   TEXT,          -- of that job in another process, as JSON
    record          TEXT NOT NULL,
    part_of         TEXT           -- as in `doubts`
) STRICT;
CREATE INDEX intents_of_job ON intents (job_key);

CREATE TABLE processes (
    id        INTEGER PRIMARY KEY,
    seen_ms   INTEGER NOT NULL, -- by the store's clock
    has_ended INTEGER NOT NULL,
    batch     INTEGER NOT NULL  -- its latest, which settles a commit that got no answer
) STRICT;

-- The tokens of failed attempts, summed like the rest of the tally.
CREATE TABLE weekly_tokens (
    week_ms  INTEGER NOT NULL,
    function TEXT NOT NULL,
    tag      TEXT NOT NULL,
    class    TEXT NOT NULL,
    attempts INTEGER NOT NULL,
    input    INTEGER NOT NULL,
    output   INTEGER NOT NULL,
    PRIMARY KEY (week_ms, function, tag, class)
) STRICT, WITHOUT ROWID;

-- Functions that filters must find, and the tally may not have.
CREATE TABLE other_functions (function TEXT PRIMARY KEY) STRICT, WITHOUT ROWID;

-- One row. Whoever changes items updates it first, and so takes turns.
CREATE TABLE store (version INTEGER NOT NULL, last_id INTEGER NOT NULL) STRICT;
INSERT INTO store VALUES (2, 0);
