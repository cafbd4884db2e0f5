-- What the rows of a version 1 file need, once it has the tables of version 2.
UPDATE store SET last_id = coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'records'), 0);
UPDATE records SET outcome = record ->> 'outcome' WHERE json_valid(record);
INSERT INTO doubts (item_id, function, idempotency_key, started_ms, is_protected, is_certain)
    SELECT id, function, idempotency_key, started_ms,
           idempotency_key IS NOT NULL AND json_valid(record) AND instr(record, '"effect":"effectful"') > 0, 0
    FROM records WHERE in_doubt = 1 AND resolved_ms IS NULL;
