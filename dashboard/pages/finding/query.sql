-- One finding, with its evidence.

-- name: finding
SELECT json_build_object(
    'finding', document,
    'sightings', (SELECT count(*) FROM sightings WHERE finding_id = f.id),
    -- Once the ledger knows a finding, runs report it without evidence or a reproducer.
    'detail', (SELECT body::json -> 'findings' -> (ordinal - 1) FROM reports, (
        SELECT report_id, ordinal FROM sightings WHERE finding_id = f.id
        ORDER BY brief ->> 'explained' IS NULL, position DESC NULLS LAST, started DESC, run_id DESC
        LIMIT 1) best WHERE id = report_id))
FROM finding_briefs f WHERE project_id = $1::integer AND slug = $2;

-- name: finding_ids
SELECT slug FROM findings WHERE project_id = $1::integer AND ($2 IS NULL OR slug = $2);
