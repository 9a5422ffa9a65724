-- Every finding, open ones first.

-- name: findings
SELECT json_build_object('findings', coalesce(json_agg(document), '[]')) FROM (
    SELECT document FROM finding_briefs WHERE project_id = $1::integer
    ORDER BY status <> 'open', status = 'off_main', started DESC, slug
    LIMIT $3::integer OFFSET $4::integer) listed;
