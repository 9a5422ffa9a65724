-- Where a finding came from, as of a run that shows it: the latest run up to that one in which the
-- base passed its case, or the same cases had passed in the run before. Failing that, its first
-- run, and no cause but that the base may be known to fail there too.
CREATE FUNCTION origin_of(finding integer, as_of integer)
RETURNS TABLE (place bigint, cause text, commits bigint, document json) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT run.position, o.cause, span.commits, json_build_object(
        'cause', o.cause, 'run', run.brief, 'previous_commit', o.previous_commit,
        'commits', span.commits, 'differences', coalesce(o.differences, '[]'))
    FROM sightings now, LATERAL (
        SELECT * FROM (
            (SELECT 1 AS rank, position, started, run_id, 'code' AS cause,
                 base_commit AS previous_commit, NULL::json AS differences
             FROM sightings WHERE finding_id = finding AND NOT in_base
               AND (run_id = as_of
                    OR (position, started, run_id) < (now.position, now.started, now.run_id))
               AND (position IS NULL) = (now.position IS NULL)
             ORDER BY position DESC, started DESC, run_id DESC LIMIT 1)
            UNION ALL
            (SELECT 2, c.position, c.started, c.run_id, c.cause, c.previous_commit, c.differences
             FROM change_states c
             WHERE c.series_id = now.series_id AND c.worse AND c.what = 'tier'
               AND (c.position, c.started, c.run_id) <= (now.position, now.started, now.run_id)
               AND c.cause IN ('code', 'dependency', 'both')
               AND EXISTS (
                   SELECT FROM sightings w WHERE (w.run_id, w.finding_id) = (c.run_id, finding)
                     AND (w.in_base IS NOT TRUE OR c.cause = 'dependency'
                          OR w.base_commit <> c.previous_commit)
                     -- Beside the fault that broke the pins, fuzzing may have met an old one.
                     AND (w.brief -> 'pinned' IS NOT NULL OR NOT EXISTS (
                         SELECT FROM sightings other
                         WHERE (other.run_id, other.series_id) = (w.run_id, w.series_id)
                           AND other.finding_id <> finding)))
             ORDER BY c.position DESC, c.started DESC, c.run_id DESC LIMIT 1)
            UNION ALL
            (SELECT 3, position, started, run_id, CASE WHEN in_base THEN 'older' ELSE 'unknown' END,
                 CASE WHEN in_base THEN base_commit END, NULL
             FROM sightings
             WHERE finding_id = finding AND (now.position IS NOT NULL OR run_id = as_of)
             ORDER BY position, started, run_id LIMIT 1)) told
        ORDER BY rank = 3, position DESC, started DESC, rank LIMIT 1) o,
    LATERAL (SELECT * FROM run_briefs WHERE id = o.run_id OFFSET 0) run,
    LATERAL (SELECT commits_between(run.project_id, o.previous_commit, run.commit) OFFSET 0)
        span (commits)
    WHERE (now.run_id, now.finding_id) = (as_of, finding);
END;
