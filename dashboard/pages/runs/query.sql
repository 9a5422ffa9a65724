-- The main branch's runs, and the others.

-- name: runs
SELECT json_build_object(
    'main', (SELECT coalesce(json_agg(brief), '[]') FROM (
        SELECT brief FROM run_briefs WHERE project_id = $1::integer AND position IS NOT NULL
        ORDER BY position DESC, started DESC, id DESC
        LIMIT $3::integer OFFSET $4::integer) listed),
    'other', (SELECT coalesce(json_agg(brief), '[]') FROM (
        SELECT brief FROM run_briefs WHERE project_id = $1::integer AND position IS NULL
        ORDER BY started DESC, id DESC LIMIT $3::integer OFFSET $4::integer) listed));
