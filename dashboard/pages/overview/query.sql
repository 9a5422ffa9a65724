-- Each series' latest result, and the last few changes.

-- name: overview
WITH latest AS (
    SELECT id, brief FROM run_briefs WHERE project_id = $1::integer AND position IS NOT NULL
    ORDER BY position DESC, started DESC, id DESC LIMIT 1)
SELECT json_build_object(
    'latest', (SELECT brief FROM latest),
    'reports', (SELECT coalesce(json_agg(heading ORDER BY shard, started, digest), '[]')
                FROM reports WHERE run_id = (SELECT id FROM latest)),
    'open_findings', (SELECT count(*) FROM finding_states
                      WHERE project_id = $1::integer AND status = 'open'),
    'changes', change_feed($1::integer, 5, 0, 6),
    'retired', (SELECT coalesce(json_agg(json_build_object('series', brief, 'notes', notes)
                                         ORDER BY slug), '[]')
                FROM retired_series WHERE project_id = $1::integer),
    'series', (SELECT coalesce(json_agg(cell), '[]') FROM (
        SELECT (series).slug AS id, (series).target, (series).runner, (series).kind, (series).name,
            nullif((series).variant, '') AS variant, (series).dtype,
            status_of((result).state) AS status, tier_of((result).state) AS tier, (result).level,
            (result).notes, stale, run, commit, (result).started,
            (SELECT facts ->> 'device' FROM environments WHERE id = (result).environment_id)
                AS device,
            (series).trend_states, (series).trend_figures,
            (SELECT CASE WHEN run_id <> ALL ((series).trend_runs) THEN NULL
                         WHEN worse THEN 'worse' ELSE 'better' END
             FROM changes WHERE series_id = (series).id
             ORDER BY position DESC, started DESC, run_id DESC LIMIT 1) AS trend
        FROM cells($1::integer)) cell));

-- name: overview_csv
SELECT r.*, stale::text FROM cells($1::integer), LATERAL (
    SELECT * FROM result_rows
    WHERE (_run, _series) = ((result).run_id, (result).series_id) OFFSET 0) r
ORDER BY r.kind, r.name, r.variant, r.target, r.runner, r.dtype;
