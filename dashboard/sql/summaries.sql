-- Projects at a glance: the front page, and badges.

-- name: projects
-- $1 lists those that may be read, or is null for all.
SELECT json_build_object('projects', coalesce(json_agg(json_build_object(
    'name', name,
    'latest', (SELECT brief FROM run_briefs WHERE project_id = p.id AND position IS NOT NULL
               ORDER BY position DESC, started DESC, id DESC LIMIT 1),
    'counts', (SELECT coalesce(json_object_agg(state, count), '{}') FROM (
        SELECT CASE WHEN stale THEN 'stale' ELSE (result).state::text END AS state, count(*)
        FROM cells(p.id) GROUP BY 1 ORDER BY 1) counted))
    ORDER BY name), '[]'))
FROM projects p WHERE $1 IS NULL OR id = ANY ($1::integer[]);

-- name: badge
-- $2 is an object of the values that series must have. Gives the worst state among those that are
-- not stale, their loosest level, how many are stale, a label, and how many are undecided.
SELECT max((result).state) FILTER (WHERE NOT stale), max((result).level) FILTER (WHERE NOT stale),
    count(*) FILTER (WHERE stale),
    CASE WHEN count(DISTINCT (series).name) = 1 AND $2::jsonb ?| '{id, name}'
         THEN min((series).name) ELSE 'ulpgate' END,
    count(*) FILTER (WHERE NOT stale AND (result).state = 'undecided')
FROM cells($1::integer), json_to_record($2::json) AS wanted (
    id text, target text, runner text, kind text, name text, variant text, dtype text)
WHERE ((series).slug = wanted.id AND (series).target = wanted.target
       AND (series).runner = wanted.runner AND (series).kind = wanted.kind
       AND (series).name = wanted.name AND (series).variant = wanted.variant
       AND (series).dtype = wanted.dtype) IS NOT FALSE;
