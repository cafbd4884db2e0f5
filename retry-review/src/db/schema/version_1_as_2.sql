-- Lets a version 1 file be read as it is, beside the processes of the older release.
CREATE TEMP VIEW records AS
    SELECT *, iif(json_valid(record), record ->> 'outcome', NULL) AS outcome, NULL AS ended_ms,
           1 AS failed_calls, 0 AS is_summary, 0 AS key_is_borrowed
    FROM main.records;
