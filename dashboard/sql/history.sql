-- The order of commits, and what follows from it: changes and trends.

-- name: list_commits
SELECT hashtextextended(place, 0), coalesce(depth, -1),
    date_part('epoch', coalesce(committed, first_run)), date_part('epoch', first_run),
    coalesce(position, 0), place
FROM commits WHERE project_id = $1::integer;

-- name: list_parents
SELECT hashtextextended(child, 0), hashtextextended(parent, 0)
FROM parents WHERE project_id = $1::integer;

-- name: move_commits
-- $2 has each commit's new position.
WITH moved AS (
    UPDATE commits SET position = value::bigint FROM json_each_text($2::json)
    WHERE project_id = $1::integer AND place = key RETURNING place, position)
UPDATE runs SET position = moved.position FROM moved
WHERE project_id = $1::integer AND runs.place = moved.place AND runs.position IS NOT NULL
RETURNING id;

-- name: follow_run
WITH run AS (SELECT position FROM runs WHERE id = $1::integer),
a AS (UPDATE results SET position = (TABLE run) WHERE run_id = $1::integer),
b AS (UPDATE changes SET position = (TABLE run) WHERE run_id = $1::integer),
c AS (UPDATE rechecks SET position = (TABLE run) WHERE run_id = $1::integer),
d AS (UPDATE verdicts SET position = (TABLE run) WHERE run_id = $1::integer)
UPDATE sightings SET position = (TABLE run) WHERE run_id = $1::integer;

-- name: find_ends
-- The first and the last run of the commits from one position to another.
SELECT (SELECT id FROM runs WHERE project_id = $1::integer AND position >= $2::bigint
        ORDER BY position, started, id LIMIT 1),
       (SELECT id FROM runs WHERE project_id = $1::integer AND position <= $3::bigint
        ORDER BY position DESC, started DESC, id DESC LIMIT 1);

-- name: batch_series
SELECT array_agg(id) FROM (
    SELECT id, row_number() OVER () / 16 AS batch FROM series
    WHERE project_id = $1::integer AND latest_run_id IS NOT NULL) numbered
GROUP BY batch;

-- name: list_points
-- Of each series in $1: its results from run $2 to run $3, and $4 more on either side.
SELECT s.id, p.side, p.run_id, p.state, p.basis, p.score, p.drift,
    greatest(p.losses, p.log_probabilities, p.weights), p.level, p.noise
FROM runs a, runs z, unnest($1::integer[]) s (id), LATERAL (
    SELECT * FROM (
        (SELECT -1 AS side, * FROM results r WHERE series_id = s.id AND position IS NOT NULL
           AND (r.position, r.started, r.run_id) < (a.position, a.started, a.id)
         ORDER BY position DESC, started DESC, run_id DESC LIMIT $4::integer)
        UNION ALL
        (SELECT 0, * FROM results r WHERE series_id = s.id AND position IS NOT NULL
           AND (r.position, r.started, r.run_id) >= (a.position, a.started, a.id)
           AND (r.position, r.started, r.run_id) <= (z.position, z.started, z.id))
        UNION ALL
        (SELECT 1, * FROM results r WHERE series_id = s.id AND position IS NOT NULL
           AND (r.position, r.started, r.run_id) > (z.position, z.started, z.id)
         ORDER BY position, started, run_id LIMIT $4::integer)) near
    ORDER BY position, started, run_id OFFSET 0) p
WHERE a.id = $2::integer AND z.id = $3::integer;

-- name: clear_changes
-- $1 lists runs, and $2 the series of each.
DELETE FROM changes WHERE ctid = ANY (ARRAY(
    SELECT (SELECT ctid FROM changes WHERE (run_id, series_id) = (cleared.run, cleared.series))
    FROM unnest($1::integer[], $2::integer[]) cleared (run, series)));

-- name: add_changes
INSERT INTO changes
SELECT $1::integer, series, (SELECT position FROM runs WHERE id = run),
    (SELECT started FROM runs WHERE id = run), run, previous, what, worse, confirmed, before, after
FROM json_to_recordset($2::json) AS c (
    series integer, run integer, previous integer, what text, worse boolean, confirmed boolean,
    before json, after json);

-- name: set_trends
UPDATE series
SET latest_run_id = runs[cardinality(runs)], trend_runs = runs, trend_states = states,
    trend_figures = figures
FROM json_to_recordset($2::json) AS t (series integer, runs integer[], states json, figures json)
WHERE project_id = $1::integer AND id = t.series;
