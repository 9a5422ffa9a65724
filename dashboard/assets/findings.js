// Findings, wherever they are listed.
"use strict";

const STATUSES = {
  open: "open",
  fixed: "fixed",
  accepted: "accepted as lossy",
  retired: "retired",
  off_main: "not seen on main",
};

// That a flaky finding did not show says little.
const mayLurk = (f) => f.status === "fixed" && f.flaky === true;
const findingStatus = (f) => [
  mayLurk(f) ? tag("flaky, not seen since") : tag(STATUSES[f.status], f.status),
  f.known && f.status === "open" && tag("known"),
];
const findingTitle = (f) =>
  joined(
    [
      text(f.name),
      text(f.tensor ?? (f.model ? null : f.check)),
      f.model && f.model !== f.name && `in ${text(f.model)}`,
    ],
    " ",
  ).join("");

function findingTable(findings) {
  const seen = (run) =>
    run &&
    h(
      "a",
      { href: pageLink("run", run.id), title: run.subject },
      h("code", shortCommit(run.commit)),
    );
  const row = (f) => [
    h("span.why", findingStatus(f)),
    [
      h("a", { href: pageLink("finding", f.id) }, findingTitle(f)),
      h("div.muted", joined([text(f.kind), text(f.dtype), placeOf(f)])),
    ],
    pill(text(f.tier)),
    h(
      "span.words",
      f.layer
        ? `at step ${text(f.step)}, in ${text(f.layer)}`
        : text(f.fails_when ?? f.summary ?? f.check),
    ),
    seen(f.first_seen),
    seen(f.last_seen),
    seen(f.ended),
  ];
  return table(
    ["Status", "Finding", "Tier", "Fails when:", "First seen:", "Last seen:", "Gone at:"],
    findings.map(row),
  );
}
