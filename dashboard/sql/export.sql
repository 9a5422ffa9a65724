-- A project's reports, for a dump.

-- name: list_reports
SELECT id, digest FROM reports WHERE project_id = $1::integer ORDER BY id;

-- name: report_body
SELECT body FROM reports WHERE id = $1::integer;
