-- The runs in which something changed.

-- name: changes
SELECT json_build_object('changes', change_feed($1::integer, $3::integer, $4::integer, 100));
