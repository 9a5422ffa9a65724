// The list of changes.
"use strict";

views.changes = ({ changes }) => [
  heading("Changes", "On the main branch, newest commit first"),
  h("section.card", changeFeed(changes)),
  pager((limit) => changes.length === limit),
];
