-- One finding, with its evidence.

-- name: finding
SELECT json_build_object(
    'finding', document,
    'sightings', (SELECT count(*) FROM sightings WHERE finding_id = f.id),
    'origin', (SELECT o.document FROM origin_of(f.id, f.last_run_id) o),
    'suspect', CASE WHEN f.culprit IS NULL
                    THEN suspect_of(f.last_run_id, f.series_id, f.first_position) END,
    'detail', best.detail,
    'same_cause', (
        SELECT coalesce(json_agg((SELECT document FROM finding_briefs WHERE id = finding_id)
                                 ORDER BY also NULLS FIRST), '[]')
        FROM sightings w WHERE finding_id <> f.id
          AND (w.run_id, w.report_id, w.ordinal) = (f.last_run_id, last.report_id, last.ordinal)),
    'case', (SELECT body FROM cases WHERE (project_id, key) = (f.project_id, best.case_key)),
    -- How the last run that showed it was made, for the commands that make it again.
    'command', last.heading -> 'command',
    'setups', last.heading -> 'setups',
    'verification', CASE WHEN last.heading ->> 'command' = 'verify' THEN last.heading END,
    'training', (SELECT json_build_object('seed', item ->> 'seed', 'size', item -> 'size')
                 FROM results r, reports,
                 LATERAL (SELECT body::json -> 'results' -> (r.ordinal - 1) OFFSET 0) posted (item)
                 WHERE f.trained AND (r.run_id, r.series_id) = (f.last_run_id, f.series_id)
                   AND reports.id = r.report_id))
FROM finding_briefs f,
-- Once the ledger knows a finding, runs report it without evidence or a reproducer.
LATERAL (SELECT coalesce(item -> 'also' -> (also - 1), item) AS detail, case_key FROM reports, (
    SELECT report_id, ordinal, also, case_key FROM sightings WHERE finding_id = f.id
    ORDER BY brief ->> 'explained' IS NULL, position DESC NULLS LAST, started DESC, run_id DESC
    LIMIT 1) told, LATERAL (SELECT body::json -> 'findings' -> (ordinal - 1) OFFSET 0) posted (item)
    WHERE id = report_id) best,
LATERAL (SELECT heading, report_id, ordinal FROM sightings JOIN reports ON reports.id = report_id
         WHERE (sightings.run_id, finding_id) = (f.last_run_id, f.id)) last
WHERE project_id = $1::integer AND slug = $2;

-- name: finding_ids
SELECT slug FROM findings WHERE project_id = $1::integer AND ($2 IS NULL OR slug = $2);
