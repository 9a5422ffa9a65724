// Takes the place of Chart.js in a build that did not find it: each chart says why it is not drawn.
"use strict";

class Chart {
  static defaults = { font: {} };
  static getChart() {}

  constructor(canvas) {
    const note = document.createElement("p");
    note.textContent = "No chart: this ulpgate was built without Chart.js. The wheel has it.";
    canvas.replaceWith(note);
  }
}
