// The gate's verdict on each pull request.
"use strict";

views.pulls = ({ pulls }) => {
  const row = ({ number, run, runs, verdict, awaited }) => [
    h("a", { href: pageLink("run", run.id) }, h("b", `#${number}`)),
    h("span.why", verdictPill(verdict), verdictReason({ ...run, awaited })),
    runLine({ ...run, pull_request: null }),
    h("a", { href: `${pageLink("runs")}#q=%23${number}` }, plural(runs, "run")),
  ];
  const draw = ({ q, verdict }) => {
    const kept = pulls.filter(
      ({ number, run, verdict: own }) =>
        (verdict ?? own) === own &&
        hasWords(q, `#${number}`, run.subject, run.branch, run.blocked_by),
    );
    const titles = ["Number", "Gate", "Latest commit", ""];
    return h("section.card", kept.length ? table(titles, kept.map(row)) : note("Nothing matches."));
  };
  return [
    heading("Pull requests", "The gate's verdict on the last commit of each that was measured"),
    pulls.length
      ? filtered({ hint: "Filter: number, subject, op", menus: [verdictMenu()] }, draw)
      : h("section.card", note("None has been posted.")),
    pager((limit) => pulls.length === limit),
  ];
};
