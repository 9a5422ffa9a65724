// Figures, states and names as words.
"use strict";

const TIERS = ["fused", "eager", "lossy", "wrong"];
const STATES = ["wrong", "lossy", "error", "stale", "undecided", "skipped", "eager", "fused"];
const MEANINGS = {
  fused: "as good as float32 inside, with one rounding at the end",
  eager: "as good as rounding every step to the storage dtype",
  lossy: "loses precision, and needs a reason in the ledger",
  wrong: "no right arithmetic could give it",
  error: "it could not be run",
  undecided: "it ran, but no case could have shown an error",
  skipped: "it did not run",
  stale: "it has not been measured lately",
};
const DTYPES = ["fp32", "bf16", "fp16"];
const CASE_GROUPS = { example: "its example", values: "other values", sizes: "other sizes" };
const TOLERANCES = [
  ["losses", "Losses", "first", "circle"],
  ["log_probabilities", "Log-probabilities", "second", "rect"],
  ["weights", "Weights", "third", "triangle"],
];

const number = (value) =>
  typeof value === "number"
    ? value
    : value === "inf"
      ? Infinity
      : value === "-inf"
        ? -Infinity
        : NaN;

function figure(value, digits = 3) {
  if (typeof value !== "number") return value == null ? "–" : text(value);
  const size = Math.abs(value);
  if (size === 0 || (size >= 0.01 && size < 1e5)) return String(Number(value.toPrecision(digits)));
  return Number(value.toPrecision(digits)).toExponential().replace("e+", "e");
}

const level = (value) => (value > 0 ? value.toExponential(0).replace("e+", "e") : "");
const count = (n) => (typeof n === "number" ? n.toLocaleString("en") : text(n));
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
// "a, b, c and 4 more"
const someOf = (names, most = 3) =>
  names.length > most + 1
    ? `${names.slice(0, most).join(", ")} and ${count(names.length - most)} more`
    : names.join(", ");
const stateOf = (result) =>
  text(text(result.status).toLowerCase() === "judged" ? result.tier : result.status).toLowerCase();
const nameOf = (series) => series.name + (series.variant ? ` (${series.variant})` : "");
const kindOfSeries = ({ kind, name }, own) =>
  kind !== "op" ? kind : own ? "own op" : settings.quantised.includes(name) ? "quantised op" : kind;
const placeOf = (series) => `${text(series.target)} on ${text(series.runner)}`;
const shortCommit = (commit) => (commit ? commit.slice(0, 7) : "no commit");

const dtypeRank = ({ dtype }) => (DTYPES.includes(dtype) ? DTYPES.indexOf(dtype) : DTYPES.length);
const byDtype = (a, b) => dtypeRank(a) - dtypeRank(b);

const describeDifference = (d) =>
  `${d.key} ${text(d.before) || "none"} → ${text(d.after) || "none"}`;

// What the ledger did, why, and on whose word.
const withReason = (deed, { reason, owner }) =>
  deed + (reason ? `: ${text(reason)}` : "") + (owner ? ` (${text(owner)})` : "");
const describeAccepted = (accepted) => withReason(`accepted as ${text(accepted.tier)}`, accepted);
