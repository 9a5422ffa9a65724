-- The main branch's runs, and the others. The query may pick them by `q`, `verdict` and `runner`,
-- and `sort` them.

-- name: runs
WITH picked AS NOT MATERIALIZED (
    SELECT r.id, r.position, r.started,
        CASE WHEN wanted.sort = 'verdict' THEN r.verdict END AS rank,
        CASE WHEN wanted.sort = 'oldest' THEN -1 ELSE 1 END AS sign
    FROM runs r, json_to_record($5::json) AS wanted (
        q text, verdict verdict, runner text, sort run_order)
    WHERE r.project_id = $1::integer
      AND (wanted.verdict IS NULL OR r.verdict = wanted.verdict)
      AND (wanted.runner IS NULL OR wanted.runner = ANY (r.runners))
      AND (wanted.q IS NULL OR (
          SELECT bool_and(strpos(lower(concat_ws(
              ' ', r.commit, r.subject, r.branch, '#' || r.pull_request, r.slug,
              array_to_string(r.runners || r.blocked_by, ' '))), word) > 0)
          FROM regexp_split_to_table(lower(wanted.q), ' ') word)))
SELECT json_build_object(
    'main', (SELECT coalesce(json_agg((SELECT brief FROM run_briefs WHERE id = listed.id)), '[]')
             FROM (SELECT id FROM picked WHERE position IS NOT NULL
                   ORDER BY rank DESC NULLS LAST, sign * position DESC,
                       sign * date_part('epoch', started) DESC, sign * id DESC
                   LIMIT $3::integer OFFSET $4::integer) listed),
    'other', (SELECT coalesce(json_agg((SELECT brief FROM run_briefs WHERE id = listed.id)), '[]')
              FROM (SELECT id FROM picked WHERE position IS NULL
                    ORDER BY rank DESC NULLS LAST, sign * date_part('epoch', started) DESC,
                        sign * id DESC
                    LIMIT $3::integer OFFSET $4::integer) listed));
