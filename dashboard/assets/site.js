// The views that belong to no project.
"use strict";

views.projects = ({ projects }) => {
  if (projects.length === 1) location.replace(homeLink(projects[0].name));
  const row = ({ name, latest, counts, verdict }) => [
    h("a", { href: homeLink(name) }, h("b", name)),
    verdictPill(verdict),
    tally(counts),
    latest
      ? h(
          "span.run-line",
          commitLink(latest.commit, latest.repository),
          h("span.subject", latest.subject),
          when(latest.started),
        )
      : "",
  ];
  return [
    heading("Projects"),
    projects.length
      ? h("section.card", table(["Project", "Gate", "Now", "Latest run"], projects.map(row)))
      : card("There are none yet", [note("In the folder where the server runs:"), postingHelp()]),
  ];
};

views.error = ({ error }) => [heading("This page cannot be shown"), h("section.card", note(error))];

views.signIn = () => {
  const token = h("input", {
    type: "password",
    required: "",
    autocomplete: "current-password",
    "aria-label": "Token",
    placeholder: "ulpgate_…",
  });
  const problem = h("p.note", { role: "alert" });
  const submit = async (event) => {
    event.preventDefault();
    try {
      const headers = { Authorization: `Bearer ${token.value.trim()}` };
      const answer = await (
        await fetch(`${settings.root}session`, { method: "POST", headers })
      ).json();
      if (answer.error) throw new Error(answer.error);
      if (settings.project && answer.project !== settings.project)
        throw new Error(`that is a token of ${answer.project}`);
      location.reload();
    } catch (error) {
      problem.textContent = `Not signed in: ${error.message}.`;
    }
  };
  return [
    heading("Sign in", "This dashboard is private."),
    h(
      "section.card.narrow",
      note(
        "Paste a token of the project. Its maintainers make one with ",
        h("code", "ulpgate token create --read-only"),
        ".",
      ),
      h(
        "form",
        { submit },
        h("input", { hidden: "", autocomplete: "username", value: settings.project }),
        token,
        h("button.button", "Sign in"),
      ),
      problem,
    ),
  ];
};
