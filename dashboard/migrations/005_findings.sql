-- What has become of each finding, and the causes that findings share.

DROP VIEW IF EXISTS finding_states CASCADE; -- and with it all that is defined below

ALTER TABLE sightings ADD also integer; -- from 1, in the `also` of the finding at `ordinal`
INSERT INTO unread_reports SELECT id FROM reports WHERE body LIKE '%"also"%' ON CONFLICT DO NOTHING;

-- Empty for any CPU, since hosted runners change theirs from one run to the next.
CREATE FUNCTION accelerator_of(environment integer) RETURNS text LANGUAGE sql STABLE
RETURN (SELECT coalesce(nullif(dependencies ->> 'device', 'cpu'), '')
        FROM environments WHERE id = environment);

-- `seen` is the last run in which it showed, or its case still failed.
-- `passed` is the first after that in which its case did better, with other code or dependencies,
-- under the same reference and on the same kind of device. Uncommitted changes fix only a failure
-- that had some too.
-- A model's case is its training, with the same seed, size and kernels.
-- `gone` is the first that searched its series, and either did better or failed only by findings
-- that had been seen beside it. Any other failure may be this finding under a new name. A CPU
-- runs other code than a GPU does, and so has not searched for what a GPU showed.
CREATE VIEW finding_states AS
SELECT f.*, last.series_id, last.brief, last.started, last.position, last.tier, last.culprit,
    last.trained, last.case_key, last.ruling, last.run_id AS last_run_id,
    coalesce(first.run_id, last.run_id) AS first_run_id, first.position AS first_position,
    coalesce(passed.run_id, gone.run_id) AS ending_run_id,
    CASE WHEN last.position IS NULL THEN 'off_main'
         WHEN passed.run_id IS NOT NULL AND last.brief ->> 'flaky' IS DISTINCT FROM 'true'
             THEN 'fixed'
         WHEN gone.accepted THEN 'accepted'
         WHEN coalesce(passed.run_id, gone.run_id) IS NOT NULL THEN 'not_seen'
         WHEN (SELECT true FROM retired_series WHERE id = last.series_id) THEN 'retired'
         WHEN last.brief -> 'known' ->> 'expires' < to_char(now(), 'YYYY-MM-DD') THEN 'open'
         WHEN last.brief ->> 'known' IS NOT NULL OR was.accepted THEN 'accepted'
         ELSE 'open' END AS status
FROM findings f
CROSS JOIN LATERAL (
    (SELECT * FROM sightings WHERE finding_id = f.id AND position IS NOT NULL
     ORDER BY position DESC, started DESC, run_id DESC LIMIT 1)
    UNION ALL
    (SELECT * FROM sightings WHERE finding_id = f.id AND position IS NULL
     ORDER BY position DESC, started DESC, run_id DESC LIMIT 1)
    ORDER BY position NULLS LAST LIMIT 1) last
LEFT JOIN LATERAL (
    SELECT run_id, position FROM sightings WHERE finding_id = f.id
    ORDER BY position, started, run_id LIMIT 1) first ON true
LEFT JOIN LATERAL (
    SELECT position, started, run_id FROM rechecks
    WHERE (series_id, case_key) = (last.series_id, last.case_key) AND worst >= 'lossy'
      AND (position, started, run_id) > (last.position, last.started, last.run_id)
      AND coalesce(tiers ->> '*', tiers ->> (last.brief ->> 'tensor'), worst::text)::state
          >= last.tier
    ORDER BY position DESC, started DESC, run_id DESC LIMIT 1) failed ON true
CROSS JOIN LATERAL (
    SELECT coalesce(failed.position, last.position), coalesce(failed.started, last.started),
        coalesce(failed.run_id, last.run_id)) seen (position, started, run_id)
LEFT JOIN LATERAL (
    SELECT environment_id, accelerator_of(environment_id) AS accelerator, inputs, kernels, accepted,
        (SELECT dirty FROM runs WHERE id = seen.run_id)
    FROM results WHERE (run_id, series_id) = (seen.run_id, last.series_id) OFFSET 0) was ON true
LEFT JOIN LATERAL (
    (SELECT r.run_id FROM rechecks k,
     LATERAL (SELECT * FROM results WHERE (run_id, series_id) = (k.run_id, k.series_id) OFFSET 0) r
     WHERE NOT last.trained AND (k.series_id, k.case_key) = (last.series_id, last.case_key)
       AND (k.position, k.started, k.run_id) > (seen.position, seen.started, seen.run_id)
       AND (r.inputs <> was.inputs) IS NOT TRUE
       AND (SELECT dirty FROM runs WHERE id = r.run_id) <= was.dirty
       AND accelerator_of(r.environment_id) = was.accelerator
       AND (r.position > seen.position
            OR differences(was.environment_id, r.environment_id, true) IS NOT NULL)
     ORDER BY k.position, k.started, k.run_id LIMIT 1)
    UNION ALL
    (SELECT r.run_id FROM results r
     WHERE last.trained AND r.series_id = last.series_id AND r.position IS NOT NULL
       AND (r.position, r.started, r.run_id) > (seen.position, seen.started, seen.run_id)
       AND r.covers AND r.state < last.tier AND r.inputs = was.inputs
       AND (SELECT dirty FROM runs WHERE id = r.run_id) <= was.dirty
       AND accelerator_of(r.environment_id) = was.accelerator
       AND (was.kernels IS NULL OR r.kernels @> was.kernels)
       AND (r.position > seen.position
            OR differences(was.environment_id, r.environment_id, true) IS NOT NULL)
     ORDER BY r.position, r.started, r.run_id LIMIT 1)) passed ON true
LEFT JOIN LATERAL (
    SELECT r.run_id, ledger.accepted
    FROM results r,
    LATERAL (SELECT r.state = 'lossy' AND last.tier = 'lossy'
                    AND r.notes -> 'accepted' ->> 'tier' = 'lossy') ledger (accepted)
    WHERE passed.run_id IS NULL
      AND r.series_id = last.series_id AND r.position IS NOT NULL AND r.covers
      AND (r.position, r.started, r.run_id) > (seen.position, seen.started, seen.run_id)
      AND (r.position > seen.position
           OR differences(was.environment_id, r.environment_id, true) IS NOT NULL)
      AND (was.accelerator = '' OR accelerator_of(r.environment_id) <> '')
      AND (r.state < last.tier OR ledger.accepted OR (
          SELECT bool_and(EXISTS (SELECT FROM sightings
                                  WHERE (run_id, finding_id) = (last.run_id, other.finding_id)))
          FROM sightings other WHERE (other.run_id, other.series_id) = (r.run_id, r.series_id)))
    ORDER BY r.position, r.started, r.run_id LIMIT 1) gone ON true;

CREATE VIEW finding_briefs AS
SELECT f.*, ((f.brief::jsonb - 'explained') || jsonb_build_object(
    'id', f.slug, 'status', f.status, 'culprit', f.culprit,
    'series', (SELECT slug FROM series WHERE id = f.series_id),
    'first_seen', (SELECT brief FROM run_briefs WHERE id = f.first_run_id),
    'last_seen', (SELECT brief FROM run_briefs WHERE id = f.last_run_id),
    'ended', (SELECT brief FROM run_briefs WHERE id = f.ending_run_id))) AS document
FROM finding_states f;

-- Those findings, with a row for all that share a culprit, a target and a status. Ended ones share
-- it only if their times overlap, and models that name no op only if they began at one commit.
-- Given a run, it is of the findings as that run saw them, and a status is the gate's ruling.
CREATE FUNCTION causes(ids integer[], run integer) RETURNS json LANGUAGE sql STABLE
RETURN (
    WITH members AS MATERIALIZED (
        SELECT f.id, f.slug, f.first_position, f.position, f.ending_run_id, w.run_id, w.tier,
            w.trained, w.also, w.brief::jsonb AS brief, w.culprit IS NULL AS unnamed,
            coalesce(w.culprit, suspect_of(w.run_id, w.series_id, f.first_position)) AS name,
            w.ruling IN ('finding', 'expired', 'unchecked') AS blocks,
            CASE WHEN run IS NULL THEN f.status
                 WHEN w.ruling IN ('finding', 'expired', 'unchecked') THEN 'blocks'
                 WHEN w.brief ->> 'known' IS NOT NULL THEN 'accepted'
                 WHEN w.ruling = 'flaky' THEN 'flaky'
                 WHEN w.in_base THEN 'in_base'
                 ELSE 'found' END AS status,
            (SELECT CASE WHEN f.position IS NULL THEN coalesce(pull_request::text, branch)
                         WHEN w.culprit IS NULL THEN place END
             FROM runs WHERE id = f.first_run_id) AS beginning
        FROM finding_states f,
        LATERAL (SELECT * FROM sightings
                 WHERE (run_id, finding_id) = (coalesce(run, f.last_run_id), f.id) OFFSET 0) w
        WHERE f.id = ANY (ids)),
    parted AS (
        SELECT *, brief ->> 'target' AS target,
            CASE WHEN run IS NULL AND (name IS NULL OR position IS NULL) THEN beginning END AS part,
            status IN ('fixed', 'not_seen', 'retired') AND first_position > max(position) OVER (
                PARTITION BY name, brief ->> 'target', status ORDER BY first_position, id
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS anew
        FROM members),
    numbered AS (
        SELECT *, count(*) FILTER (WHERE anew) OVER (
            PARTITION BY name, target, status ORDER BY first_position, id) AS episode
        FROM parted),
    ranked AS (
        SELECT *, row_number() OVER (
                PARTITION BY name, target, status, part, episode
                ORDER BY blocks IS NOT TRUE, trained, unnamed, also IS NOT NULL, tier DESC,
                    first_position, brief ->> 'model', brief ->> 'runner', slug) AS rank,
            row_number() OVER (
                PARTITION BY name, target, status, part, episode, trained, brief ->> 'runner'
                ORDER BY blocks IS NOT TRUE, first_position, slug) = 1 AS earliest
        FROM numbered),
    grouped AS (
        SELECT name, target, status, max(tier) AS tier, bool_or(blocks) AS blocks,
            max(position) AS position, min(slug) FILTER (WHERE rank = 1) AS slug,
            (array_agg(brief - 'explained') FILTER (WHERE rank = 1))[1] AS brief,
            (array_agg(run_id ORDER BY position DESC, run_id DESC))[1] AS last_run_id,
            array_agg(ending_run_id) AS endings,
            (array_agg(o.document ORDER BY blocks IS NOT TRUE, o.place,
                       o.cause <> 'dependency', o.cause <> 'older', o.cause = 'unknown', o.commits,
                       rank)
             FILTER (WHERE earliest))[1] AS origin,
            json_agg(json_strip_nulls(json_build_object(
                'id', slug, 'tier', tier, 'kind', brief -> 'kind', 'tensor', brief -> 'tensor',
                'model', CASE WHEN trained THEN coalesce(brief -> 'model', brief -> 'name') END,
                'ops', CASE WHEN NOT trained
                            THEN coalesce(brief -> 'ops', jsonb_build_array(brief -> 'name')) END,
                'variant', brief -> 'variant', 'dtype', brief -> 'dtype',
                'runner', brief -> 'runner',
                'suspected', nullif(unnamed AND name IS NOT NULL, false))) ORDER BY rank) AS members
        FROM ranked LEFT JOIN LATERAL (
            SELECT * FROM origin_of(id, run_id) WHERE earliest OFFSET 0) o ON true
        GROUP BY name, target, status, part, episode)
    SELECT coalesce(json_agg(json_build_object(
        'name', name, 'target', target, 'status', status, 'tier', tier, 'blocks', blocks IS TRUE,
        'first', brief || jsonb_build_object('id', slug), 'origin', origin,
        'last_seen', (SELECT r.brief FROM run_briefs r WHERE r.id = last_run_id),
        'ended', (SELECT r.brief FROM run_briefs r WHERE r.id = ANY (endings) AND run IS NULL
                  ORDER BY r.position, r.started LIMIT 1),
        'findings', members)
        ORDER BY array_position('{blocks, open, found, in_base, flaky, not_seen, accepted, fixed}',
                                status),
            blocks IS NOT TRUE, position DESC, tier DESC, name, slug), '[]')
    FROM grouped);
