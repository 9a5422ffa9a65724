-- Each pull request's latest run, and the last verdict of each runner on that run's commit.

-- name: pulls
SELECT json_build_object('pulls', coalesce(json_agg(json_build_object(
    'number', latest.pull_request,
    'run', (SELECT brief FROM run_briefs WHERE id = coalesce(told.worst_run_id, latest.id)),
    'runs', (SELECT count(*) FROM runs
             WHERE project_id = $1::integer AND pull_request = latest.pull_request),
    'verdict', greatest(told.verdict,
                        CASE WHEN NOT told.runners @> latest.awaited THEN 'partial'::verdict END),
    'runners', coalesce(told.runners, '{}'),
    'awaited', ARRAY(SELECT unnest(latest.awaited) EXCEPT SELECT unnest(told.runners) ORDER BY 1))
    ORDER BY latest.started DESC, latest.id DESC), '[]'))
FROM (SELECT * FROM (SELECT DISTINCT ON (pull_request) * FROM runs
                     WHERE project_id = $1::integer AND pull_request IS NOT NULL
                     ORDER BY pull_request, started DESC, id DESC) each_one
      ORDER BY started DESC, id DESC LIMIT $3::integer OFFSET $4::integer) latest,
LATERAL (
    SELECT max(verdict) AS verdict, array_agg(runner ORDER BY runner) AS runners,
        (array_agg(id ORDER BY verdict DESC, started DESC))[1] AS worst_run_id
    FROM (SELECT DISTINCT ON (v.runner) v.runner, v.verdict, r.id, r.started
          FROM runs r, LATERAL (SELECT * FROM runner_verdicts WHERE run_id = r.id OFFSET 0) v
          WHERE r.project_id = $1::integer
            AND (r.pull_request, r.place) = (latest.pull_request, latest.place)
          ORDER BY v.runner, r.started DESC, r.id DESC) last) told;
