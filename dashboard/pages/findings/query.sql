-- Every finding, open ones first; and all of them by cause.

-- name: findings
SELECT json_build_object(
    'findings', (SELECT coalesce(json_agg(document), '[]') FROM (
        SELECT document FROM finding_briefs WHERE project_id = $1::integer
        ORDER BY status <> 'open', status = 'off_main', started DESC, slug
        LIMIT $3::integer OFFSET $4::integer) listed),
    'causes', causes(ARRAY(SELECT id FROM findings WHERE project_id = $1::integer), NULL));

-- name: open_cases
-- What `ci` runs again: the cases of the findings that have not been seen fixed, newest first.
SELECT json_build_object('cases', coalesce(json_agg(json_build_object(
    'target', target, 'runner', runner,
    'case', (SELECT body::json FROM cases WHERE (project_id, key) = ($1::integer, case_key)))),
    '[]'))
FROM (SELECT target, runner, case_key FROM finding_states f JOIN series s ON s.id = f.series_id
      WHERE f.project_id = $1::integer AND NOT trained AND case_key IS NOT NULL
        AND status IN ('open', 'not_seen', 'accepted')
      GROUP BY 1, 2, 3 ORDER BY bool_or(status = 'open') DESC, max(started) DESC, 3, 2, 1
      LIMIT 1000) listed;
