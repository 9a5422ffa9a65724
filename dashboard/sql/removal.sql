-- Deleting a run. Its results go first, so that the history can be renewed around its place.

-- name: locate_run
SELECT r.project_id, p.name, r.id, r.position IS NOT NULL
FROM runs r JOIN projects p ON p.id = r.project_id
WHERE slug = $1 AND ($2 IS NULL OR p.name = $2) ORDER BY p.name;

-- name: remove_results
WITH a AS (DELETE FROM changes WHERE run_id = $1::integer),
b AS (DELETE FROM sightings WHERE run_id = $1::integer),
c AS (DELETE FROM rechecks WHERE run_id = $1::integer),
d AS (DELETE FROM verdicts WHERE run_id = $1::integer),
gone AS (DELETE FROM results WHERE run_id = $1::integer RETURNING series_id)
SELECT array_agg(series_id) FROM gone;

-- name: restore_retirements
-- Each report of `ci` lists all that its ledger has retired, so the run before tells the same if
-- the ledger had it then.
WITH before AS (
    SELECT earlier.id FROM runs run, runs earlier
    WHERE run.id = $2::integer AND earlier.project_id = run.project_id
      AND (earlier.position, earlier.started, earlier.id) < (run.position, run.started, run.id)
      AND earlier.verdict IS NOT NULL
    ORDER BY earlier.position DESC, earlier.started DESC, earlier.id DESC LIMIT 1),
listed AS MATERIALIZED (
    SELECT run_id, item FROM reports, json_array_elements(body::json -> 'retired') item
    WHERE run_id = (TABLE before))
UPDATE series s SET retired_run_id = (
    SELECT min(run_id) FROM listed
    WHERE (item ->> 'target', item ->> 'runner', item ->> 'kind', item ->> 'name',
           coalesce(item ->> 'variant', ''), coalesce(item ->> 'dtype', ''))
        = (s.target, s.runner, s.kind, s.name, s.variant, s.dtype))
WHERE project_id = $1::integer AND retired_run_id = $2::integer;

-- name: remove_run
WITH a AS (DELETE FROM reports WHERE run_id = $2::integer),
b AS (DELETE FROM findings f WHERE project_id = $1::integer
      AND NOT EXISTS (SELECT FROM sightings WHERE finding_id = f.id)),
c AS (UPDATE series SET latest_run_id = NULL, trend_runs = NULL, trend_states = NULL,
          trend_figures = NULL WHERE project_id = $1::integer AND latest_run_id = $2::integer),
gone AS (DELETE FROM runs WHERE id = $2::integer RETURNING place)
DELETE FROM commits WHERE project_id = $1::integer AND place = (TABLE gone)
AND NOT EXISTS (SELECT FROM runs WHERE project_id = $1::integer AND place = (TABLE gone)
                AND position IS NOT NULL AND id <> $2::integer);
