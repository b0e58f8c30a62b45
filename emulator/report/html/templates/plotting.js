// What charts and timelines share. Each holds its data in a JSON script element.
"use strict";

const CONFIG = {
  displaylogo: false,
  showSendToCloud: false,
  showTips: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d"],
};
const LAYOUT = {
  margin: { l: 50, r: 10, t: 24, b: 40 },
  font: { family: "system-ui, sans-serif", size: 12, color: "#1d2430" },
  hoverlabel: { align: "left", namelength: -1 },
};

const contentOf = (element) => JSON.parse(element.querySelector("script").textContent);
const add = (parent, name, properties) => parent.appendChild(Object.assign(document.createElement(name), properties));
// plotly reads tags and entities in its labels.
const text = (value) => String(value).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

// Calls `draw` whenever the element has a new width, which it has not while it is folded away.
function drawToFit(element, draw) {
  let width = 0;
  const fit = () => {
    if (!element.checkVisibility() || element.clientWidth === width) return undefined;
    width = element.clientWidth;
    return draw();
  };
  new ResizeObserver(() => requestAnimationFrame(fit)).observe(element);
  document.addEventListener("toggle", fit, { capture: true });
  return fit();
}

function drawChart(element) {
  const { data, layout } = contentOf(element);
  const plot = add(element, "div");
  return drawToFit(element, () =>
    Plotly.react(plot, data, { ...LAYOUT, ...layout, width: element.clientWidth, uirevision: 1 }, CONFIG),
  );
}

// Goes to an element, and leaves a step in the browser's history to come back by.
function goTo(id) {
  const target = document.getElementById(id);
  if (!target) return;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  location.hash = id;
  target.scrollIntoView();
}
