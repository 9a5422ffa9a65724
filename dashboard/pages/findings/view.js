// The list of findings.
"use strict";

views.findings = ({ findings }) => [
  heading("Findings", "Open ones first"),
  h("section.card", findings.length ? findingTable(findings) : note("There are none.")),
  pager((limit) => findings.length === limit),
];
