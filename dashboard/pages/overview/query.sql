-- The gate's verdict, what is open, the last few changes, and each series' latest result.

-- name: overview
WITH latest AS (
    SELECT id, commit, brief FROM run_briefs WHERE project_id = $1::integer AND position IS NOT NULL
    ORDER BY position DESC, started DESC, id DESC LIMIT 1),
states AS MATERIALIZED (
    SELECT id, status, series_id FROM finding_states WHERE project_id = $1::integer),
cell AS MATERIALIZED (
    SELECT (series).slug AS id, (series).target, (series).runner, (series).kind, (series).name,
        nullif((series).variant, '') AS variant, (series).dtype,
        status_of((result).state) AS status, tier_of((result).state) AS tier, (result).level,
        (result).notes, (result).blocks, (result).accepted, (result).own, stale, run, commit,
        (result).started,
        (SELECT facts ->> 'device' FROM environments WHERE id = (result).environment_id) AS device,
        (series).trend_states, (series).trend_figures,
        (SELECT CASE WHEN run_id <> ALL ((series).trend_runs) THEN NULL
                     WHEN worse THEN 'worse' ELSE 'better' END
         FROM changes WHERE series_id = (series).id
         ORDER BY position DESC, started DESC, run_id DESC LIMIT 1) AS trend
    FROM cells($1::integer)),
lanes (runners) AS MATERIALIZED (
    SELECT ARRAY(SELECT DISTINCT runner FROM cell WHERE status <> 'skipped'))
SELECT json_build_object(
    'latest', (SELECT brief FROM latest),
    'reports', (SELECT coalesce(json_agg(heading ORDER BY shard, started, digest), '[]')
                FROM reports WHERE run_id = (SELECT id FROM latest)),
    'verdict', main_verdict($1::integer, (TABLE lanes)),
    'verdicts', (
        SELECT coalesce(json_agg(json_build_object(
            'runner', runner, 'verdict', verdict, 'gates', gates, 'silent', silent,
            'run', run.brief,
            'behind', commits_between($1::integer, run.commit, (SELECT commit FROM latest)))
            ORDER BY runner), '[]')
        FROM main_verdicts($1::integer, (TABLE lanes)),
        LATERAL (SELECT brief, commit FROM run_briefs WHERE id = run_id OFFSET 0) run),
    'open_findings', (SELECT count(*) FROM states WHERE status = 'open'),
    'finding_counts', (SELECT coalesce(json_object_agg(status, count), '{}')
                       FROM (SELECT status, count(*) FROM states GROUP BY 1 ORDER BY 1) counted),
    'causes', (SELECT CASE WHEN count(*) > 0 THEN causes(array_agg(id), NULL) ELSE '[]' END
               FROM states WHERE status = 'open'),
    'not_rechecked', ARRAY(SELECT slug FROM series WHERE id = ANY (ARRAY(
        SELECT series_id FROM states WHERE status = 'not_seen')) ORDER BY 1),
    'changes', change_feed($1::integer, 5, 0, 6),
    'retired', (SELECT coalesce(json_agg(json_build_object('series', brief, 'notes', notes)
                                         ORDER BY slug), '[]')
                FROM retired_series WHERE project_id = $1::integer),
    'series', (SELECT coalesce(json_agg(cell), '[]') FROM cell));

-- name: overview_csv
SELECT r.*, stale::text, _error AS error FROM cells($1::integer), LATERAL (
    SELECT * FROM result_rows
    WHERE (_run, _series) = ((result).run_id, (result).series_id) OFFSET 0) r
ORDER BY r.kind, r.name, r.variant, r.target, r.runner, r.dtype;
