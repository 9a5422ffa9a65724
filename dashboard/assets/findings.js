// Findings, and the causes that they share, wherever they are listed.
"use strict";

// Those of the history, and then those that one run gives.
const STATUSES = {
  open: "open",
  not_seen: "not seen since",
  accepted: "accepted",
  fixed: "fixed",
  retired: "retired",
  off_main: "not seen on main",
  blocks: "blocks",
  found: "found",
  in_base: "already in the base",
  flaky: "not confirmed",
};

const statusTag = (status) => tag(STATUSES[status], status);
const findingStatus = (f) => [statusTag(f.status), f.flaky === true && tag("flaky")];
const findingTitle = (f) =>
  joined(
    [
      text(f.name),
      text(f.tensor ?? (f.model ? null : f.check)),
      f.model && f.model !== f.name && `in ${text(f.model)}`,
    ],
    " ",
  ).join("");
const findingWords = (f) =>
  f.layer
    ? `at step ${text(f.step)}, in ${text(f.layer)}`
    : f.arguments
      ? `on ${text(CASE_GROUPS[f.on])}: ${text(f.arguments)}`
      : text(f.fails_when ?? f.summary ?? f.check);
const runLink = (run) =>
  run &&
  h("a", { href: pageLink("run", run.id), title: run.subject }, h("code", shortCommit(run.commit)));

function findingTable(findings) {
  const row = (f) => [
    h("span.why", findingStatus(f)),
    [
      h("a", { href: pageLink("finding", f.id) }, findingTitle(f)),
      h("div.muted", joined([text(f.kind), text(f.dtype), placeOf(f)])),
    ],
    pill(text(f.tier)),
    h("span.words", findingWords(f)),
    runLink(f.first_seen),
    runLink(f.last_seen),
    f.status === "fixed" && runLink(f.ended),
  ];
  return table(
    ["Status", "Finding", "Tier", "Fails when:", "First seen:", "Last seen:", "Passed at:"],
    findings.map(row),
  );
}

// Says no more than the evidence does: a commit, a range, a dependency, or only where it was seen.
function describeOrigin(origin) {
  const { cause, run } = origin;
  if (cause === "older")
    return [
      "Older than ",
      commitLink(run.commit, run.repository),
      h("span.muted", ": the base fails too"),
    ];
  if (cause === "unknown")
    return ["First seen at ", runLink(run), h("span.muted", "; it may be older")];
  const differences = differenceList(origin.differences);
  if (cause === "dependency") return ["Began with ", differences];
  if (!run.main) return ["New in this change", h("span.muted", ": the base passes")];
  const exact = origin.commits === 1;
  const where = exact
    ? ["Began at ", commitLink(run.commit, run.repository)]
    : isRange(origin) && run.commit
      ? ["Began in ", commitRange(origin, run)]
      : ["Began with ", h("a", { href: pageLink("run", run.id) }, "uncommitted changes")];
  const others = [
    run.dirty && origin.commits !== 0 && ", or with uncommitted changes",
    cause === "both" && [", or with ", differences],
  ].filter(Boolean);
  return others.length ? [where, others] : [where, " ", exact && h("span.muted", run.subject)];
}

const causeValues = (cause, key) => unique(cause.findings.flatMap((f) => f[key])).sort();
const causeName = (cause) => cause.name ?? someOf(causeValues(cause, "model"), 2);

function causeReach(cause) {
  const models = causeValues(cause, "model");
  const suspected = unique(cause.findings.map((f) => (f.suspected ? f.model : null)));
  const runners = causeValues(cause, "runner");
  const ops = causeValues(cause, "ops").map(text);
  const where = [
    ops.length > 0 && (ops.join() === cause.name ? "the op" : someOf(ops)),
    models.length > 0 && (models.length > 2 ? plural(models.length, "model") : someOf(models)),
  ];
  const title =
    "They name no op. This is the only one that they may call which is newly wrong in the same run.";
  return [
    joined(where, " and "),
    suspected.length > 0 && h("span.muted", { title }, ` (${count(suspected.length)} suspected)`),
    ` on ${runners.length > 3 ? plural(runners.length, "runner") : someOf(runners)}`,
  ];
}

// Drawn when it is first opened.
function memberList(cause) {
  const row = (f) => [
    h(
      "a",
      { href: pageLink("finding", f.id) },
      joined([text(f.model) || someOf(list(f.ops).map(text)), text(f.variant), text(f.tensor)], " "),
    ),
    pill(f.tier),
    h("span.muted", joined([text(f.kind), text(f.dtype), text(f.runner)])),
  ];
  const toggle = ({ target }) =>
    target.children.length === 1 &&
    target.append(
      paged(cause.findings, (some) => table(["Finding", "Tier", "Where"], some.map(row)), 10),
    );
  return h("details.members", { toggle }, h("summary", plural(cause.findings.length, "finding")));
}

function causeRow(cause) {
  const { first, status, ended } = cause;
  const href = pageLink("finding", first.id);
  const dtypes = causeValues(cause, "dtype").filter(Boolean).join(", ");
  const live = !["fixed", "accepted", "retired"].includes(status);
  return h(
    "div.cause",
    h(
      "div",
      h(
        "div.why",
        h("a.culprit", { href }, causeName(cause)),
        pill(cause.tier),
        statusTag(status),
        status === "open" && cause.blocks && tag("blocks", "blocks"),
      ),
      h(
        "div.muted.where",
        joined([
          someOf(unique([first, ...cause.findings].map((f) => (f.model ? null : f.tensor)))) ||
            text(first.tensor),
          first.kind !== "value" && text(first.kind),
          !first.layer && first.fails_when && first.fails_when !== "always"
            ? `when ${text(first.fails_when)}`
            : findingWords(first),
        ]),
      ),
    ),
    h(
      "div.where",
      h("div", causeReach(cause)),
      h("div.muted", joined([cause.target, dtypes && `found in ${dtypes}`])),
    ),
    h(
      "div.where",
      h("div.origin", describeOrigin(cause.origin)),
      status === "fixed" && h("div", "Passed at ", runLink(ended)),
      status === "not_seen" && h("div", "Not seen since ", runLink(cause.last_seen)),
      status === "off_main" && h("div", offMain(cause.last_seen)),
      status === "accepted" && h("div.muted", text(first.known?.reason)),
    ),
    h("div", live && button(`${href}#next`, "What next")),
    cause.findings.length > 1 && memberList(cause),
  );
}

const causeList = (causes, size = pageSize() / 2) =>
  paged(causes, (some) => some.map(causeRow), size);
