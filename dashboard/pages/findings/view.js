// The list of findings, with a row for each cause.
"use strict";

const seenAt = (cause) => Date.parse(cause.last_seen.started);
const ORDERS = {
  "": ["Open first", () => 0],
  recent: ["Last seen first", (a, b) => seenAt(b) - seenAt(a)],
  reach: ["Most findings first", (a, b) => b.findings.length - a.findings.length],
  name: ["By name", (a, b) => causeName(a).localeCompare(causeName(b), "en", { numeric: true })],
};

views.findings = ({ causes }) => {
  const statuses = Object.keys(STATUSES).filter((s) => causes.some((c) => c.status === s));
  const runners = unique(causes.flatMap((cause) => causeValues(cause, "runner"))).sort();
  const menus = [
    ["status", "Status", menuOf("Any status", statuses, (status) => STATUSES[status])],
    ["runner", "Runner", menuOf("Any runner", runners)],
    ["sort", "Order", Object.entries(ORDERS).map(([key, [words]]) => [key, words])],
  ];
  const draw = ({ q, status, runner, sort = "" }) => {
    const kept = causes.filter(
      (cause) =>
        (status ?? cause.status) === cause.status &&
        (!runner || causeValues(cause, "runner").includes(runner)) &&
        hasWords(
          q,
          [cause.name, cause.target, cause.tier],
          ["model", "runner", "dtype", "tensor", "kind"].map((key) => causeValues(cause, key)),
        ),
    );
    const rows = kept.length
      ? causeList(kept.sort(ORDERS[sort][1]), pageSize())
      : note("Nothing matches.");
    return h("section.card", rows);
  };
  const total = causes.reduce((sum, cause) => sum + cause.findings.length, 0);
  return [
    heading(
      "Findings",
      total > 0 && `${plural(total, "finding")}, of ${plural(causes.length, "cause")}`,
    ),
    total
      ? filtered({ hint: "Filter: op, model, dtype", menus }, draw)
      : h("section.card", note("There are none.")),
  ];
};
