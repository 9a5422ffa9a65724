// Changes and their causes, wherever they are listed.
"use strict";

const CAUSES = {
  code: ["code", "The commit differs and the dependencies do not"],
  dependency: ["dependency", "A dependency differs, and the code is not to blame"],
  both: ["code or dependency", "Both the commit and a dependency differ"],
  rerun: ["same code and dependencies", "Other cases, another processor, or a flaky result"],
  older: ["already in the base", "The base fails on the same case, so no commit is to blame"],
  unknown: ["other cases", "No case that both runs had shows it, so the kernel may be the same"],
  inputs: ["other reference, seed or size", "The two results are not of the same check"],
};
const blamesCode = ({ cause }) => cause === "code" || cause === "both";
const isRange = (c) => c.previous_commit != null && (c.commits == null || c.commits > 1);
const ofState = ({ what }) => what === "tier" || what === "status";

// A shift of the score is within one tier, so its factor is that of the error.
function describeChange(change, befores = [change.before]) {
  const { what, before, after } = change;
  if (ofState(change))
    return [
      joined(
        befores.map((state) => pill(state)),
        ", ",
      ),
      " → ",
      pill(after),
    ];
  if (what === "level") return `level ${level(before)} → ${level(after)}`;
  const factor = figure(Math.max(after / before, before / after), 2);
  const how = `${factor}× ${change.worse ? "higher" : "lower"}${change.confirmed ? "" : ", seen once"}`;
  if (what === "score") return `mean error ${how}`;
  return [`${what} ${figure(before, 2)} → ${figure(after, 2)} `, h("span.muted", `(${how})`)];
}

const differenceList = (all) => h("span.muted", someOf(all.map(describeDifference)));

// The run's own commit if it is the only one since the other; or else all of them.
function commitRange({ previous_commit: from, commits }, { commit, repository }) {
  if (commits === 1 || !from || !commit || from === commit) return commitLink(commit, repository);
  const words = h("code", `${shortCommit(from)}..${shortCommit(commit)}`);
  const base = repositoryAddress(repository);
  const href = `${base}/compare/${encodeURIComponent(from)}...${encodeURIComponent(commit)}`;
  return h(
    "span.range",
    base ? h("a", { href, title: "The diff" }, words) : words,
    commits > 1 && h("span.muted", ` (${plural(commits, "commit")})`),
  );
}

const changeArrow = (change, accepted) =>
  accepted || ["unknown", "inputs"].includes(change.cause)
    ? h("span.arrow.muted", change.worse ? "↗" : "↘")
    : arrow(change.worse);

function describeCause(change, run) {
  const [words, title] = CAUSES[change.cause];
  const kind = change.cause === "dependency" || change.cause === "both" ? "dependency" : "plain";
  const unproven = change.cause === "unknown" && !change.worse && change.culprit;
  return [
    h(`span.tag.${kind}`, { title }, words),
    unproven && h("span.muted", "not shown to be fixed"),
    blamesCode(change) && isRange(change) && commitRange(change, run),
    change.differences.length > 0 && differenceList(change.differences),
    change.processor &&
      h(
        "span.muted",
        { title: describeDifference({ key: "processor", ...change.processor }) },
        "on another processor",
      ),
  ];
}

// A few series are named with their dtypes, and many are counted.
function groupReach({ first, count: size, series, ops, models, runners }) {
  const links = (ofName) =>
    h(
      "span.named",
      nameOf(ofName[0]),
      ofName
        .sort(byDtype)
        .map((s) => [" ", h("a", { href: pageLink("series", s.id) }, s.dtype || "history")]),
    );
  const culprit = first.culprit && !ops.includes(first.culprit) && [h("b", first.culprit), " in "];
  if (size === series.length && runners.length === 1)
    return [culprit, joined(groupBy(series, nameOf).map(links), ", ")];
  const some = (names, noun) => (names.length > 3 ? plural(names.length, noun) : someOf(names));
  const words = joined([some(ops, "op"), some(models, "model")], " and ");
  return [culprit, h("a", { href: pageLink("series", first.series.id) }, words)];
}

function groupLine(group, run) {
  const { first } = group;
  const alone = ofState(first) || group.count === 1;
  const accepted = group.accepted && first.worse;
  return h(
    "li",
    h(
      "span.what",
      changeArrow(first, accepted),
      !alone && h("span.muted", "such as "),
      describeChange(first, group.before ?? []),
    ),
    h("span.where", groupReach(group)),
    h("span.where.muted", `${first.series.target} on ${someOf(group.runners)}`),
    h("span.why", describeCause(first, run), accepted && statusTag("accepted")),
  );
}

// Runners that post a run each still make one entry of a commit.
function joinRunners(feed) {
  const entries = [];
  for (const entry of feed) {
    const last = entries.at(-1);
    const apart = (a, b) => !a.runners.some((runner) => b.runners.includes(runner));
    if (
      last &&
      entry.run.commit &&
      last.every((e) => e.run.commit === entry.run.commit && apart(e.run, entry.run))
    )
      last.push(entry);
    else entries.push([entry]);
  }
  const keyOf = ({ first: c }) => [
    [c.what, c.worse, ofState(c) && c.after, c.series.target],
    [c.culprit, c.cause, c.differences, blamesCode(c) && c.previous_commit],
  ];
  const join = (groups) => ({
    first: groups[0].first,
    count: groups.reduce((sum, group) => sum + group.count, 0),
    series: groups.flatMap((group) => group.series),
    accepted: groups.every((group) => group.accepted),
    ...Object.fromEntries(
      ["ops", "models", "runners", "before"].map((key) => [
        key,
        unique(groups.flatMap((group) => group[key])).sort(),
      ]),
    ),
  });
  return entries.map((parts) => ({
    run: parts[0].run,
    total: parts.reduce((sum, part) => sum + part.total, 0),
    groups: groupBy(
      parts.flatMap((part) => part.groups),
      keyOf,
    ).map(join),
  }));
}

// A commit's subject leads only if it is to blame for all that is listed under it.
function changeEntry({ run, total, groups }) {
  const shown = groups.slice(0, onPhone() ? 2 : 4);
  const more = total - shown.reduce((sum, group) => sum + group.count, 0);
  const { previous_run: previous, previous_commit: from } = groups[0].first;
  const blamed =
    !run.dirty && shown.every(({ first }) => first.cause === "code" && first.commits === 1);
  return h(
    `div.change${blamed ? ".blamed" : ""}`,
    h(
      "div.change-head",
      h(
        "span",
        !blamed && h("span.muted", "Measured at "),
        runLine(run, run.commit && run.commit === from),
      ),
      h(
        "a",
        { href: compareLink(previous, run.id) },
        more ? `${count(more)} more: compare` : "Compare",
      ),
    ),
    h(
      "ul",
      shown.map((group) => groupLine(group, run)),
    ),
  );
}

function changeFeed(feed) {
  if (!feed.length) return note("No tier, level or figure has changed on the main branch.");
  return paged(joinRunners(feed), (some) => some.map(changeEntry), 20);
}
