// The list of runs. The server filters, sorts and pages them; a static copy does so itself.
"use strict";

function pickRuns(runs, { q, verdict, runner, sort }) {
  const kept = runs.filter(
    (run) =>
      (verdict ?? run.verdict) === run.verdict &&
      (!runner || run.runners.includes(runner)) &&
      hasWords(
        q,
        [run.commit, run.subject, run.branch, run.id, run.runners, run.blocked_by],
        run.pull_request && `#${run.pull_request}`,
      ),
  );
  if (sort === "verdict") kept.sort((a, b) => verdictRank(b.verdict) - verdictRank(a.verdict));
  return sort === "oldest" ? kept.reverse() : kept;
}

function runTable(runs, picks, picked) {
  const row = (run) => [
    h("input", {
      type: "checkbox",
      checked: picks.has(run.id) && "",
      "aria-label": "Pick to compare",
      change: () => picked(run),
    }),
    h("span.why", verdictPill(run.verdict), verdictReason(run)),
    runLine(run),
    h("span.muted", someOf(run.runners)),
    tally(run.counts),
  ];
  return table(["", "Gate", "Commit", "Runners", "Results"], runs.map(row));
}

// One of the two lists. An answer that a later choice has overtaken is dropped.
function runList(page, key, draw) {
  const place = h("div", { "data-runs": key });
  const size = pageSize();
  let asked = 0;
  const show = async (chosen, offset = 0) => {
    const mine = ++asked;
    const plain = Object.keys(chosen).length === 0 && !query.size;
    const runs =
      settings.static || (plain && offset + size < settings.pages.runs.limit)
        ? pickRuns(page[key], chosen).slice(offset, offset + size + 1)
        : (await load("runs", { ...chosen, offset, limit: size + 1 }))[key];
    if (mine !== asked) return;
    const some = runs.slice(0, size);
    const turn = (by) => show(chosen, offset + by * size);
    place.replaceChildren();
    fill(place, "div", [
      [
        some.length ? draw(some) : note("None."),
        pageTurner(offset, some.length, 0, runs.length > size, turn),
      ],
    ]);
  };
  return { place, show };
}

views.runs = async (page) => {
  const compare = h("a.button", { "aria-disabled": "true" }, "Pick two to compare");
  const picks = new Map();
  // The earlier one is A, and so is the main branch's beside another's.
  const picked = (run) => {
    if (!picks.delete(run.id)) picks.set(run.id, run);
    compare.textContent = picks.size === 2 ? "Compare" : "Pick two to compare";
    compare.setAttribute("aria-disabled", picks.size !== 2);
    if (picks.size !== 2) return compare.removeAttribute("href");
    const [a, b] = [...picks.values()].sort(
      (x, y) => y.main - x.main || Date.parse(x.started) - Date.parse(y.started),
    );
    compare.href = compareLink(a.id, b.id);
  };
  const lists = ["main", "other"].map((key) =>
    runList(page, key, (runs) => runTable(runs, picks, picked)),
  );
  const show = (chosen) => Promise.all(lists.map((each) => each.show(chosen)));
  const runners = unique([...page.main, ...page.other].flatMap((run) => run.runners)).sort();
  const orders = [
    ["", "Newest first"],
    ["oldest", "Oldest first"],
    ["verdict", "Blocked first"],
  ];
  const menus = [
    verdictMenu(),
    ["runner", "Runner", menuOf("Any runner", runners)],
    ["sort", "Order", orders],
  ];
  const { node, chosen } = controls({ hint: "Filter: commit, subject, branch, op", menus }, show);
  await show(chosen());
  return [
    heading("Runs", null, compare),
    node,
    card("Main branch", lists[0].place, h("span.muted", "in the order of commits")),
    page.other.length > 0 &&
      card(
        "Pull requests and other branches",
        lists[1].place,
        h("span.muted", "not part of the history"),
      ),
  ];
};
