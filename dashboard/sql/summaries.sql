-- Projects at a glance: the front page, badges and the feed.

-- name: projects
-- $1 lists those that may be read, or is null for all.
SELECT json_build_object('projects', coalesce(json_agg(json_build_object(
    'name', name,
    'latest', (SELECT brief FROM run_briefs WHERE project_id = p.id AND position IS NOT NULL
               ORDER BY position DESC, started DESC, id DESC LIMIT 1),
    'counts', (SELECT coalesce(json_object_agg(state, count), '{}') FROM (
        SELECT CASE WHEN (result).state >= 'error' AND (result).accepted IS NOT TRUE
                        THEN (result).state::text
                    WHEN stale THEN 'stale'
                    WHEN (result).accepted THEN 'accepted'
                    ELSE (result).state::text END AS state, count(*)
        FROM cells(p.id) GROUP BY 1 ORDER BY 1) counted),
    'verdict', main_verdict(p.id, ARRAY(SELECT DISTINCT (series).runner FROM cells(p.id)
                                        WHERE (result).state <> 'skipped')))
    ORDER BY name), '[]'))
FROM projects p WHERE $1 IS NULL OR id = ANY ($1::integer[]);

-- name: badge
-- $2 is an object of the values that series must have. Gives the worst failure that is not
-- accepted, stale or not; or else the worst state that is not stale. Then the loosest level, how
-- many are stale, a label, how many are undecided, whether it is such a failure, and the verdict.
WITH picked AS (
    SELECT *, (result).state >= 'error' AND (result).accepted IS NOT TRUE AS failing
    FROM cells($1::integer), json_to_record($2::json) AS wanted (
        id text, target text, runner text, kind text, name text, variant text, dtype text)
    WHERE ((series).slug = wanted.id AND (series).target = wanted.target
           AND (series).runner = wanted.runner AND (series).kind = wanted.kind
           AND (series).name = wanted.name AND (series).variant = wanted.variant
           AND (series).dtype = wanted.dtype) IS NOT FALSE)
SELECT coalesce(max((result).state) FILTER (WHERE failing),
                max((result).state) FILTER (WHERE NOT stale)),
    max((result).level) FILTER (WHERE NOT stale), count(*) FILTER (WHERE stale),
    CASE WHEN count(DISTINCT (series).name) = 1 AND $2::jsonb ?| '{id, name}'
         THEN min((series).name) ELSE 'ulpgate' END,
    count(*) FILTER (WHERE NOT stale AND (result).state = 'undecided'), bool_or(failing),
    CASE WHEN NOT $2::jsonb ?| '{id, target, kind, name, variant, dtype}'
         THEN main_verdict($1::integer, array_agg(DISTINCT (series).runner)
                                        FILTER (WHERE (result).state <> 'skipped'))
         WHEN bool_or((result).blocks) THEN 'blocked' END
FROM picked;

-- name: feed
WITH feed (changes) AS MATERIALIZED (SELECT change_feed($1::integer, 30, 0, 20))
SELECT json_build_object(
    'project', name, 'changes', changes,
    'updated', (SELECT coalesce(max((entry -> 'run' ->> 'started')::timestamptz), 'epoch')
                FROM json_array_elements(changes) entry))
FROM projects, feed WHERE id = $1::integer;
