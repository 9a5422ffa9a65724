-- One run, with its results as they were posted.

-- name: run
SELECT json_build_object(
    'run', run.brief,
    -- The run to set beside it: the one before, or for a branch the main branch's latest.
    'previous', (
        SELECT brief FROM run_briefs other
        WHERE project_id = run.project_id AND position IS NOT NULL AND runners && run.runners
          AND (position, started, id) < (coalesce(run.position, 9223372036854775807), run.started,
                                         run.id)
        ORDER BY position DESC, started DESC, id DESC LIMIT 1),
    'reports', (SELECT json_agg(heading ORDER BY shard, started, digest)
                FROM reports WHERE run_id = run.id),
    'verdicts', (SELECT coalesce(json_agg(json_build_object(
                     'runner', runner, 'verdict', verdict, 'gates', gates) ORDER BY runner), '[]')
                 FROM runner_verdicts WHERE run_id = run.id),
    'causes', causes(ARRAY(SELECT finding_id FROM sightings WHERE run_id = run.id), run.id),
    'results', (
        -- A full join can only be hashed or merged, so each report is parsed once.
        SELECT coalesce(json_agg(json_build_object('series', s.brief, 'result', result,
                                                   'error', error, 'accepted', accepted, 'own', own)
                                 ORDER BY kind, name, variant, dtype, slug)
                        FILTER (WHERE s.id IS NOT NULL), '[]')
        FROM (SELECT id AS report_id, item.* FROM reports,
              json_array_elements(body::json -> 'results') WITH ORDINALITY item (result, ordinal)
              WHERE run_id = run.id) posted
        FULL JOIN (SELECT report_id, ordinal, series_id, error, accepted, own
                   FROM results WHERE run_id = run.id) stored USING (report_id, ordinal)
        LEFT JOIN LATERAL (SELECT * FROM series_briefs WHERE id = series_id OFFSET 0) s ON true),
    'findings', (
        SELECT coalesce(json_agg((SELECT document FROM finding_briefs WHERE id = finding_id)
                                 ORDER BY ordinal, also NULLS FIRST), '[]')
        FROM sightings WHERE run_id = run.id))
FROM run_briefs run WHERE project_id = $1::integer AND slug = $2;

-- name: run_csv
SELECT *, _error AS error FROM result_rows
WHERE _run = (SELECT id FROM runs WHERE project_id = $1::integer AND slug = $2)
ORDER BY kind, name, variant, target, runner, dtype;

-- name: run_ids
SELECT slug FROM runs WHERE project_id = $1::integer AND ($2 IS NULL OR slug = $2)
ORDER BY started DESC, id DESC LIMIT $3::bigint;
