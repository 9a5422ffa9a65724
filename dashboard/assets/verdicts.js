// The gate's verdict, and what blocks besides findings.
"use strict";

// From best to worst: the state whose colour and shape it takes, and its words.
const VERDICTS = {
  passed: ["fused", "passed"],
  partial: ["undecided", "passed so far"],
  incomplete: ["error", "incomplete"],
  blocked: ["wrong", "blocked"],
};
const verdictRank = (verdict) => Object.keys(VERDICTS).indexOf(verdict);
const verdictMenu = () => [
  "verdict",
  "Verdict",
  menuOf("Any verdict", Object.keys(VERDICTS).reverse(), (verdict) => VERDICTS[verdict][1]),
];

function verdictPill(verdict) {
  const [state, words] = VERDICTS[verdict] ?? ["skipped", "not gated"];
  return h(`span.pill.${state}`, h("i"), words);
}

const verdictReason = ({ blocked_by: ops = [], awaited }) =>
  h(
    "span.muted",
    joined([
      ops.length > 0 && `by ${someOf(ops)}`,
      awaited.length > 0 && `no report from ${someOf(awaited)}`,
    ]),
  );

const gatesOf = (row) => list(row.gates);

// A row for each runner, with what `more` adds to it.
function verdictTable(verdicts, more) {
  const row = (v) => [
    h("b", v.runner),
    v.silent && v.verdict === "passed" ? pill("stale", "passed then") : verdictPill(v.verdict),
    h(
      "span.muted",
      joined([
        ...unique(gatesOf(v).map((gate) => text(gate.summary).replace(/^\w+: /, ""))),
        gatesOf(v).some((gate) => gate.ledger === false) && "there is no ledger yet",
      ]),
    ),
    more?.(v),
  ];
  return table(["Runner", "Gate", "Its reasons", "Measured at"], verdicts.map(row));
}

const banner = (state, title, words, ...more) =>
  h(
    `section.card.banner.${state}`,
    h("div.headline", h(`h2.pill.${state}`, h("i"), title), words && h("p", {}, words)),
    more,
  );

// What blocks and is no finding, with a row for all runners on which it reads alike.
function obstacleTable(verdicts) {
  const all = verdicts.flatMap((v) =>
    gatesOf(v)
      .flatMap((gate) => list(gate.obstacles))
      .filter((obstacle) => (obstacle.runner ?? v.runner) === v.runner)
      .map((obstacle) => ({ ...obstacle, runner: v.runner })),
  );
  const row = (alike) => [
    h("b", text(alike[0].what)),
    h(
      "span.words",
      joined(
        [
          someOf(unique(alike.flatMap((obstacle) => list(obstacle.names)))),
          `on ${someOf(unique(alike.map((obstacle) => obstacle.runner)))}`,
        ],
        " ",
      ),
    ),
    h("span.words.muted", text(alike[0].message).slice(0, 300)),
  ];
  return (
    all.length > 0 &&
    table(["Blocks the gate", "Where", "Why"], groupBy(all, (o) => o.what).map(row))
  );
}
