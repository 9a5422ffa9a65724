// The commands that reproduce, bisect and accept a finding, for a POSIX shell.
"use strict";

function shellWord(value) {
  const word = unisolated(text(value));
  return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

const flags = (values) =>
  Object.entries(values)
    .filter(([, value]) => value)
    .map(([name, value]) => ` --${name} ${shellWord(value)}`)
    .join("");
const isCommit = (commit) => /^[0-9a-f]{7,64}$/.test(commit ?? "");

// As `ci` has it, so that a bisection imports each commit's code and not an installed copy.
function pythonPath({ argument }) {
  if (typeof argument !== "string" || argument.endsWith(".so")) return "";
  const own = /^(\.\/)?[^/]+\.py$/.test(argument) ? "" : ":$PWD";
  return `PYTHONPATH="$PWD/src${own}\${PYTHONPATH:+:$PYTHONPATH}" `;
}

function verifyCommand({ detail, verification: v }) {
  const device = v.environment?.device === "cpu" && "cpu";
  const files = [v.problem_path, detail.path].map(shellWord).join(" ");
  return `ulpgate verify ${files}${flags({ seed: v.seed, time: v.time, device })}`;
}

// A case is written out as the server has it, since a double cannot hold every seed.
function checkOf({ finding, detail, training, verification, case: failing }, setup) {
  if (verification) return { run: verifyCommand({ detail, verification }) };
  const target = flags({
    target: setup.argument ?? detail.target ?? finding.target,
    device: setup.device,
  });
  if (finding.model || finding.check) {
    const what = finding.model ? "" : " --checkpoints";
    const { dtype, model, name, variant } = finding;
    const which = flags({ dtype, variant: model && variant, ...training });
    return {
      run: `${pythonPath(setup)}ulpgate converge${what} ${shellWord(model ?? name)}${target}${which}`,
    };
  }
  if (!failing) return null;
  const file = `${finding.id}.json`;
  const json = failing.replace(/\n\s*/g, " ").trim();
  return {
    file,
    write: `printf '%s\\n' ${shellWord(json)} > ${file}`,
    run: `${pythonPath(setup)}ulpgate replay ${file}${target}`,
  };
}

// Status 1 is the failure. A commit that does not build, or cannot run the case, is skipped. The
// steps run where `git bisect` must: at the top of the checkout.
function bisectCommands({ origin }, check, setup) {
  const bad = origin.run.commit;
  const known = ["code", "both"].includes(origin.cause) && isCommit(origin.previous_commit);
  if (!isCommit(bad) || origin.cause === "dependency" || origin.previous_commit === bad)
    return null;
  const step = [
    setup.folder && `cd ${shellWord(setup.folder)} || exit 125`,
    setup.build && `sh -c ${shellWord(setup.build)} || exit 125`,
    check.run,
    "case $? in 0) exit 0;; 1) exit 1;; *) exit 125;; esac",
  ];
  const good = known ? origin.previous_commit : '"${GOOD:?set GOOD to a commit that passes}"';
  return [
    check.write &&
      (setup.folder ? `(cd ${shellWord(setup.folder)} && ${check.write})` : check.write),
    `git bisect start ${bad} ${good}`,
    `git bisect run sh -c ${shellWord(step.filter(Boolean).join("; "))}`,
    "git bisect reset",
  ];
}

// A file that is named by hand in the corpus always runs, so the report will have the finding.
function acceptCommands({ finding, command }, check, setup) {
  const reason = '--reason "${REASON:?set REASON to why this may stay}"';
  if (command !== "ci")
    return [check.write, `${check.run} --json report.json`, `ulpgate accept report.json ${reason}`];
  const corpus = shellWord(setup.corpus ?? `.ulpgate/corpus/${finding.target}`);
  const config = setup.config !== "ulpgate.yaml" && setup.config;
  return [
    check.write,
    check.file && `mkdir -p ${corpus} && cp ${check.file} ${corpus}/`,
    `ulpgate ci${flags({ config, runner: finding.runner })}`,
    `ulpgate accept .ulpgate/report.json ${reason}`,
  ];
}

function commandBlock(title, hint, lines) {
  const words = lines.filter(Boolean).join("\n");
  const copy = async ({ target }) => {
    await navigator.clipboard.writeText(`${words}\n`);
    target.textContent = "Copied";
  };
  return h(
    "div.step",
    h(
      "div.step-head",
      h("span", h("b", title), " ", h("span.muted", hint)),
      navigator.clipboard && h("button.button", { click: copy }, "Copy"),
    ),
    h("pre.lines", { "data-step": title.toLowerCase() }, words),
  );
}

function nextSteps(page) {
  const { finding, origin } = page;
  const setup = list(page.setups).find((s) => placeOf(s) === placeOf(finding)) ?? {};
  const check = checkOf(page, setup);
  if (!check) return null;
  const enter = setup.folder && `cd ${shellWord(setup.folder)}`;
  const bisect = bisectCommands(page, check, setup);
  const variables = list(setup.variables).map(text).join(", ");
  const where = `From the top of the checkout, on a machine like ${text(finding.runner)}`;
  return card(
    "What next",
    [
      commandBlock(
        "Reproduce",
        `Exits with 1 while it fails, as it did at ${shortCommit(finding.last_seen.commit)}.`,
        [enter, setup.build && text(setup.build), check.write, check.run],
      ),
      bisect &&
        commandBlock(
          "Bisect",
          ["code", "both"].includes(origin.cause)
            ? origin.commits === 1
              ? `This only confirms ${shortCommit(origin.run.commit)}: its parent is known to pass.`
              : "From the last commit that is known to pass."
            : "No commit is known to pass: set GOOD to an old one, once you have seen it pass.",
          bisect,
        ),
      !page.verification && // which the gate does not judge
        finding.status !== "fixed" &&
        finding.status !== "accepted" &&
        commandBlock(
          "Accept",
          "Instead of fixing it. This accepts all that the run finds; then commit the ledger.",
          [enter, ...acceptCommands(page, check, setup)],
        ),
    ],
    h("span.muted", `${where}${variables && `, with its ${variables} set`}`),
  );
}
