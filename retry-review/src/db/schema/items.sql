-- A row of `records` that needs review is an item. Once it has several records, or is listed under a
-- call around its own, `history` has them all and `record` is a summary.
ALTER TABLE records ADD COLUMN outcome TEXT;
ALTER TABLE records ADD COLUMN ended_ms INTEGER;
ALTER TABLE records ADD COLUMN failed_calls INTEGER NOT NULL DEFAULT 1;
ALTER TABLE records ADD COLUMN is_summary INTEGER NOT NULL DEFAULT 0;
-- The key is not the call's own, so no later call is the same job.
ALTER TABLE records ADD COLUMN key_is_borrowed INTEGER NOT NULL DEFAULT 0;
-- The latest call filed here, by which the call around it finds the item.
ALTER TABLE records ADD COLUMN call_id INTEGER;

-- In the order of `list`, and with every column that it filters by.
CREATE INDEX open_items ON records (in_doubt DESC, started_ms, id, function, tag, outcome, idempotency_key)
    WHERE needs_review = 1 AND resolved_ms IS NULL;
-- Their test is spelt otherwise, so that no plan for a lookup can walk the index above.
CREATE INDEX open_jobs ON records (idempotency_key)
    WHERE needs_review <> 0 AND resolved_ms IS NULL AND idempotency_key IS NOT NULL;
CREATE INDEX open_calls ON records (call_id)
    WHERE needs_review <> 0 AND resolved_ms IS NULL AND call_id IS NOT NULL;
