-- One series' results on the main branch.

-- name: series
WITH s AS (SELECT * FROM series_briefs WHERE project_id = $1::integer AND slug = $2),
near AS (
    SELECT r.*, run.*, lag(environment_id) OVER history AS before_id,
        lag(place) OVER history = place AS same_commit,
        count(*) OVER () - row_number() OVER history AS age
    FROM (SELECT * FROM results WHERE series_id = (SELECT id FROM s) AND position IS NOT NULL
          ORDER BY position DESC, started DESC, run_id DESC
          LIMIT $3::integer + 1 OFFSET $4::integer) r,
    LATERAL (SELECT slug, commit, place, subject, dirty, repository FROM runs
             WHERE id = r.run_id OFFSET 0) run
    WINDOW history AS (ORDER BY position, started, run_id))
SELECT json_build_object(
    'series', s.brief,
    'more', (SELECT count(*) > $3::integer FROM near),
    'repository', (SELECT repository FROM near WHERE age = 0),
    'stale', (SELECT stale FROM cells($1::integer) WHERE (series).id = s.id),
    'retired', (SELECT notes FROM retired_series WHERE id = s.id),
    'points', (SELECT coalesce(json_agg(point), '[]') FROM (
        SELECT slug AS run, commit, subject, dirty, started, status_of(state) AS status,
            tier_of(state) AS tier, cases, error, score, worst_score, drift, drift_limit, level,
            losses, log_probabilities, weights, notes, blocks, accepted, own,
            CASE WHEN before_id <> environment_id
                 THEN differences(before_id, environment_id, same_commit) END AS differences,
            (SELECT change_document(c) FROM change_states c
             WHERE (c.run_id, c.series_id) = (near.run_id, near.series_id)) AS change
        FROM near WHERE age < $3::integer ORDER BY age DESC) point),
    'related', (SELECT json_agg(brief ORDER BY target, runner, variant, dtype) FROM series_briefs
                WHERE project_id = s.project_id AND (kind, name) = (s.kind, s.name)
                  AND (latest_run_id IS NOT NULL OR id = s.id)),
    'findings', (SELECT coalesce(json_agg(document ORDER BY status <> 'open', started DESC), '[]')
                 FROM finding_briefs
                 WHERE project_id = s.project_id AND series_id = s.id AND status <> 'off_main'))
FROM s;

-- name: series_csv
SELECT *, _error AS error FROM result_rows
WHERE _series = (SELECT id FROM series WHERE project_id = $1::integer AND slug = $2)
  AND _position IS NOT NULL
ORDER BY _position, _started, _run;

-- name: series_ids
SELECT slug FROM series WHERE project_id = $1::integer AND ($2 IS NULL OR slug = $2);
