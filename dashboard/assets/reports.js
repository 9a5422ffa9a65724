// What a run's reports say of the run itself.
"use strict";

const environmentOf = ({ environment, problem }) => ({
  ...(problem && { target: problem }),
  ...Object.fromEntries(entries(environment)),
});

// Each target and runner's environment, once.
function environmentsOf(reports) {
  const all = reports.flatMap((report) =>
    list(report.environments).length
      ? list(report.environments)
      : list([report.environment && environmentOf(report)]),
  );
  const named = all.map((e) => ({
    target: "unknown",
    runner: "local",
    ...Object.fromEntries(entries(e)),
  }));
  return groupBy(named, (e) => e).map(([environment]) => environment);
}

function runWarnings(reports) {
  const shards = reports.map((report) => report.shard).filter(Array.isArray);
  const arrived = new Set(shards.map(([index]) => index)).size;
  const warnings = [
    shards.length > 0 &&
      arrived < shards[0][1] &&
      `Only ${arrived} of this run's ${shards[0][1]} shards reported.`,
    ...reports.map((report) => report.incomplete && `Incomplete: ${text(report.incomplete)}`),
    reports.some((report) => report.interrupted) && "It was interrupted.",
  ];
  return unique(warnings.filter(Boolean))
    .slice(0, 4)
    .map((words) => h("p.warning", words.slice(0, 400)));
}
