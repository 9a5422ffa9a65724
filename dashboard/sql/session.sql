-- Connections, transactions and migrations. In this folder each statement follows its name, and
-- every parameter arrives as text.

-- name: settings
SELECT set_config('search_path', 'ulpgate', false), set_config('TimeZone', 'UTC', false),
    set_config('client_min_messages', 'error', false), set_config('jit', 'off', false),
    set_config('extra_float_digits', '1', false), set_config('random_page_cost', '1.1', false),
    set_config('max_parallel_workers_per_gather', '0', false),
    -- For reads, unless the database or its address sets a limit. Transactions lift it.
    set_config('statement_timeout',
               coalesce(nullif(current_setting('statement_timeout'), '0'), '10s'), false),
    -- An acknowledged report must be on disk, whatever the server's default.
    set_config('synchronous_commit',
               replace(current_setting('synchronous_commit'), 'off', 'on'), false);

-- name: begin
BEGIN ISOLATION LEVEL READ COMMITTED;

-- name: begin_snapshot
BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;

-- name: lift_timeout
SET LOCAL statement_timeout = 0;

-- name: commit
COMMIT;

-- name: rollback
ROLLBACK;

-- name: ping
SELECT 1;

-- name: lock_schema
SELECT pg_advisory_xact_lock(hashtext('ulpgate schema'));

-- name: create_schema
DO $$ BEGIN
    IF to_regnamespace('ulpgate') IS NULL THEN
        CREATE SCHEMA ulpgate;
    END IF;
    IF to_regclass('ulpgate.migrations') IS NULL THEN
        CREATE TABLE ulpgate.migrations (
            version integer PRIMARY KEY,
            applied timestamptz NOT NULL DEFAULT now()
        );
    END IF;
END $$;

-- name: schema_version
SELECT coalesce(max(version), 0) FROM migrations;

-- name: note_migration
INSERT INTO migrations (version) VALUES ($1::integer);
