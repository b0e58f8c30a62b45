// Draws the page's charts and timelines. Each holds its data in a JSON script element.
"use strict";

const CONFIG = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtonsToRemove: ["select2d", "lasso2d", "autoScale2d"],
};
const LAYOUT = {
  margin: { l: 50, r: 10, t: 24, b: 40 },
  font: { family: "system-ui, sans-serif", size: 12, color: "#1d2430" },
  hoverlabel: { align: "left", namelength: -1 },
};
const MOST_BARS = 3000; // with more slices in view, each lane shows how busy it is instead
const BINS = 600;
const WAIT_COLOUR = "#e9ecf1";

const contentOf = (element) => JSON.parse(element.querySelector("script").textContent);
const add = (parent, name, properties) => parent.appendChild(Object.assign(document.createElement(name), properties));
// plotly reads tags and entities in its labels.
const text = (value) => String(value).replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

// The inverse of Timeline.pack.
async function unpack(content) {
  const packed = Uint8Array.from(atob(content.slices), (character) => character.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / 32;
  const column = (index) => {
    const values = new Float64Array(count);
    for (let byte = 0; byte < 7; byte++) {
      const first = (index * 8 + byte) * count;
      const weight = 256 ** byte;
      for (let row = 0; row < count; row++) values[row] += planes[first + row] * weight;
    }
    return values;
  };
  const [label, end, start] = [column(0), column(2), column(3)];
  for (let row = 0, time = 0; row < count; row++) {
    const zigzag = start[row];
    start[row] = time + (zigzag % 2 ? -(zigzag + 1) / 2 : zigzag / 2);
    time = end[row] += start[row];
  }
  return { label, start, end };
}

// One lane for each pipe of each core, with the rows of its slices.
function lanesOf(content, slices) {
  const order = Object.keys(content.colours);
  let row = 0;
  return Object.entries(content.cores).flatMap(([core, count]) => {
    const lanes = [];
    for (const stop = row + count; row < stop; row++) {
      const { pipe } = content.labels[slices.label[row]];
      if (lanes.at(-1)?.pipe !== pipe) lanes.push({ core, pipe, first: row });
      lanes.at(-1).stop = row + 1;
    }
    return lanes.sort((a, b) => order.indexOf(a.pipe) - order.indexOf(b.pipe));
  });
}

function firstAbove(times, low, high, time) {
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (times[middle] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}

function bars(content, slices, inView) {
  const trace = { type: "bar", orientation: "h", width: 0.8, hoverinfo: "text", x: [], y: [], base: [], hovertext: [] };
  const marker = { color: [], line: { color: "white", width: [] } };
  inView.forEach(({ lane, rows }, index) => {
    for (const row of rows) {
      const label = content.labels[slices.label[row]];
      const cycles = slices.end[row] - slices.start[row];
      const place = `${label.where.file.split(/[\\/]/).pop()}:${label.where.line}`;
      const about = [`${label.name}: ${cycles} cycles from ${slices.start[row]}`, label.detail, place, label.where.text];
      trace.x.push(cycles / content.mhz);
      trace.y.push(index);
      trace.base.push(slices.start[row] / content.mhz);
      trace.hovertext.push(about.map(text).join("<br>"));
      marker.color.push(label.role === "work" ? content.colours[lane.pipe] : WAIT_COLOUR);
      marker.line.width.push(rows.length < 100 && lane.pipe !== "S" ? 0.5 : 0);
    }
  });
  return [{ ...trace, marker }];
}

function loads(content, slices, inView, from, to) {
  const step = (to - from) / BINS;
  const empty = new Array(BINS).fill(null);
  const busy = inView.map(({ rows }) => {
    const bins = new Array(BINS).fill(0);
    for (const row of rows) {
      if (content.labels[slices.label[row]].role !== "work") continue;
      const start = Math.max((slices.start[row] - from) / step, 0);
      const end = Math.min((slices.end[row] - from) / step, BINS);
      for (let bin = Math.floor(start); bin < end; bin++) bins[bin] += Math.min(end, bin + 1) - Math.max(start, bin);
    }
    return bins;
  });
  return [...new Set(inView.map(({ lane }) => lane.pipe))].map((pipe) => ({
    type: "heatmap",
    z: inView.map(({ lane }, index) => (lane.pipe === pipe ? busy[index] : empty)),
    x0: (from + step / 2) / content.mhz,
    dx: step / content.mhz,
    zmin: 0,
    zmax: 1,
    ygap: inView.length < 20 ? 6 : 0,
    colorscale: [[0, "white"], [1, content.colours[pipe]]],
    showscale: false,
    hoverongaps: false,
    hovertemplate: `${pipe} busy %{z:.0%}; zoom in to see instructions<extra></extra>`,
  }));
}

async function drawTimeline(element) {
  const content = contentOf(element);
  const slices = await unpack(content);
  const allLanes = lanesOf(content, slices);
  const groups = content.groups.length === 1 ? content.groups : [...content.groups, Object.keys(content.cores)];
  const controls = add(element, "p", { className: "dim" });
  const choice = add(controls, "select", { ariaLabel: "Cores shown", hidden: groups.length === 1 });
  groups.forEach((cores, index) => choice.add(new Option(index < content.groups.length ? cores.join(" + ") : "All cores")));
  choice.selectedIndex = Math.max(0, groups.findIndex((cores) => cores.includes(content.first)));
  controls.append("Drag to zoom, double-click to go back. Pale slices are waits.");
  const plot = add(element, "div");
  const whole = [0, content.until ?? slices.end.reduce((a, b) => Math.max(a, b), 1) / content.mhz];
  let range = whole;

  function draw() {
    const [from, to] = range.map((time) => time * content.mhz);
    const shown = allLanes.filter((lane) => groups[choice.selectedIndex].includes(lane.core));
    const inView = shown.map((lane) => {
      const rows = [];
      const stop = firstAbove(slices.start, lane.first, lane.stop, to);
      for (let row = firstAbove(slices.end, lane.first, lane.stop, from); row < stop; row++) {
        if (slices.end[row] > slices.start[row]) rows.push(row);
      }
      return { lane, rows };
    });
    const count = inView.reduce((sum, { rows }) => sum + rows.length, 0);
    const traces = count > MOST_BARS ? loads(content, slices, inView, from, to) : bars(content, slices, inView);
    const few = shown.length <= 40;
    const named = shown.flatMap((lane, index) => (few || lane.core !== shown[index - 1]?.core ? [index] : []));
    return Plotly.react(plot, traces, {
      ...LAYOUT,
      height: 70 + shown.length * (few ? 28 : 5),
      barmode: "overlay",
      xaxis: { title: { text: "µs" }, range: [...range], zeroline: false },
      yaxis: {
        tickvals: named,
        ticktext: named.map((index) => text(few ? `${shown[index].core} ${shown[index].pipe} ` : shown[index].core)),
        range: [shown.length - 0.5, -0.5],
        ticks: "",
        fixedrange: true,
        automargin: true,
        showgrid: false,
        zeroline: false,
      },
    }, { ...CONFIG, doubleClick: false, showTips: false, modeBarButtonsToRemove: ["select2d", "lasso2d", "resetScale2d"] });
  }

  await draw();
  choice.addEventListener("change", draw);
  plot.on("plotly_relayout", (change) => {
    if (!Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
    range = change["xaxis.autorange"] ? whole : [...plot.layout.xaxis.range];
    draw();
  });
  onDoubleClick(plot, () => {
    range = whole;
    draw();
  });
}

// By the browser's count of clicks. plotly times its own handlers, so it misses a double click while the page is busy.
function onDoubleClick(plot, action) {
  plot.addEventListener("mousedown", (event) => {
    if (event.detail !== 2 || !event.target.closest(".draglayer")) return;
    window.addEventListener("mouseup", () => setTimeout(action), { once: true, capture: true });
  }, { capture: true });
}

function drawChart(element) {
  const { data, layout } = contentOf(element);
  return Plotly.newPlot(add(element, "div"), data, { ...LAYOUT, ...layout }, CONFIG);
}

Promise.all([
  ...Array.from(document.querySelectorAll(".chart"), drawChart),
  ...Array.from(document.querySelectorAll(".timeline"), drawTimeline),
]).then(() => document.body.classList.add("drawn"));
