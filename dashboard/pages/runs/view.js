// The list of runs.
"use strict";

function runTable(runs, picked) {
  const row = (run, i) => [
    h("input", {
      type: "checkbox",
      value: run.id,
      "aria-label": "Pick to compare",
      change: picked,
    }),
    runLine(
      run,
      run.commit &&
        runs
          .slice(i + 1)
          .some((r) => r.commit === run.commit && `${r.runners}` === `${run.runners}`),
    ),
    h("span.muted", run.runners.join(", ")),
    tally(run.counts),
  ];
  return table(["", "Commit", "Runners", "Results"], runs.map(row));
}

views.runs = ({ main, other }) => {
  const compare = h("a.button", { "aria-disabled": "true" }, "Pick two to compare");
  const picked = () => {
    const ids = [...document.querySelectorAll("input:checked")].map((box) => box.value);
    compare.textContent = ids.length === 2 ? "Compare" : "Pick two to compare";
    compare.setAttribute("aria-disabled", ids.length !== 2);
    if (ids.length !== 2) return compare.removeAttribute("href");
    const [a, b] =
      ids.filter((id) => main.some((run) => run.id === id)).length === 1 ? ids : ids.reverse();
    compare.href = compareLink(a, b);
  };
  return [
    heading("Runs", null, compare),
    card(
      "Main branch",
      main.length ? runTable(main, picked) : note("None."),
      h("span.muted", "newest commit first"),
    ),
    other.length > 0 &&
      card(
        "Pull requests and other branches",
        runTable(other, picked),
        h("span.muted", "not part of the history"),
      ),
    pager((limit) => main.length === limit || other.length === limit),
  ];
};
