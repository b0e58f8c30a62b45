// The timeline: a lane for each pipe, with its work, its waits, the critical path, and arrows from flags to waits.
"use strict";

const PIXELS_A_SLICE = 2.5; // a lane whose slices have less shows its shares of work and waiting instead
const PIXELS_AN_ARROW = 22;
const [FEW_ARROWS, MOST_ARROWS] = [30, 100];
const MOST_BOXES = 40000;
const MOST_TALL_LANES = 40;
const COLOURS = { wait: "#d9dde4", critical: "#14181f", arrow: "#7a2e8e", note: "#5b6575", cut: "#bb2d41" };
const LAUNCH_COLOURS = ["#cfe0f5", "#cdebd9", "#fbe3c2", "#e2d5f0", "#f5d2d7", "#c9ebed"];
const [TOP, BOTTOM, UNDERLINE] = [-0.36, 0.3, 0.44]; // of a lane's slices and its critical path, from its middle

const number = (value, digits = 0) => value.toLocaleString("en-US", { maximumFractionDigits: digits });

class Timeline {
  constructor(element) {
    this.element = element;
    this.content = contentOf(element);
    this.isJoint = this.content.launches.length > 1;
    this.whole = [0, this.content.until ?? (this.content.launches.at(-1).end || 1)];
    this.range = this.whole;
    this.picked = null; // the source line whose slices stand out
  }

  // The slices are unpacked when they are first seen.
  async show() {
    await (this.prepared ??= this.prepare());
    const isFirst = !this.plot.data;
    await this.draw();
    if (isFirst) this.listen();
  }

  async prepare() {
    const { content, element } = this;
    this.slices = await unpack(content);
    this.lanes = lanesOf(content, this.slices);
    const onPath = [...new Set(this.lanes.filter((lane) => lane.critical).map((lane) => lane.core))];
    this.groups = content.groups.map((cores) => ({ name: cores.join(" + "), cores }));
    if (onPath.length && !content.groups.some((cores) => onPath.every((core) => cores.includes(core)))) {
      this.groups.push({ name: "Cores on the critical path", cores: onPath });
    }
    if (content.groups.length > 1) this.groups.push({ name: "All cores", cores: content.groups.flat() });

    const controls = add(element, "div", { className: "controls" });
    this.choice = add(controls, "select", { ariaLabel: "Cores shown", hidden: this.groups.length === 1 });
    for (const { name } of this.groups) this.choice.add(new Option(name));
    this.choice.selectedIndex = Math.max(
      0,
      this.groups.findIndex(({ cores }) => cores.includes(content.first)),
    );
    const keys = { work: "work", wait: "waiting", critical: "critical path", arrow: "flag to wait" };
    if (!onPath.length) delete keys.critical;
    for (const [kind, name] of Object.entries(keys))
      add(controls, "span", { className: `key ${kind}`, textContent: name });
    this.unpick = add(controls, "button", { hidden: true });
    this.plot = add(element, "div");
    this.caption = add(element, "p", { className: "dim" });
    this.tip = add(element, "div", { className: "tip", hidden: true });
  }

  isPicked(row) {
    return !this.picked || this.slices.labelOf(row).stack.some((frame) => frame.link === this.picked);
  }

  // Makes the slices of a source line, or of the helpers that it calls, stand out. With no line, all are alike again.
  async pick(line, place) {
    await this.show();
    this.picked = line;
    Object.assign(this.unpick, { hidden: !line, textContent: `Showing ${place} ×` });
    const hasLine = (lane) => rowsBetween(this.slices, lane, 0, Infinity).some((row) => this.isPicked(row));
    const lane = this.shown.find(hasLine) ?? this.lanes.find(hasLine);
    if (lane && !this.shown.includes(lane)) {
      this.choice.selectedIndex = this.groups.findIndex(({ cores }) => cores.includes(lane.core));
    }
    const [from, to] = this.range.map((time) => time * this.content.mhz);
    if (lane && !rowsBetween(this.slices, lane, from, to).some((row) => this.isPicked(row))) this.range = this.whole;
    await this.draw();
  }

  draw() {
    const { content, slices } = this;
    const [from, to] = this.range.map((time) => time * content.mhz);
    const { cores } = this.groups[this.choice.selectedIndex];
    this.shown = cores.flatMap((core) => this.lanes.filter((lane) => lane.core === core));
    const inView = this.shown.map((lane) => rowsBetween(slices, lane, from, to));
    const pixel = (to - from) / this.element.clientWidth;
    const notes = ["Drag to zoom, double-click to go back, click a slice for its line."];

    const boxes = new Map();
    const boxesOf = (name, colour, isPicked = true) => {
      const fill = isPicked ? colour : `${colour}30`;
      if (!boxes.has(fill)) boxes.set(fill, new Boxes(name, fill, content.mhz));
      return boxes.get(fill);
    };
    const boxesFor = (row) => {
      const { role, pipe } = slices.labelOf(row);
      const isPicked = this.isPicked(row);
      if (role === "work") return boxesOf(pipe, content.colours[pipe], isPicked);
      return boxesOf("waiting", this.picked && isPicked ? COLOURS.note : COLOURS.wait, isPicked);
    };
    const underline = this.shown.length <= MOST_TALL_LANES ? UNDERLINE : 1 + TOP;
    let crowded = 0;
    inView.forEach((rows, y) => {
      const runs = this.runsOf(rows, pixel, boxesFor);
      const room = runs.length && (Math.min(runs.at(-1).end, to) - Math.max(runs[0].start, from)) / pixel;
      if (runs.length > Math.min(Math.max(room / PIXELS_A_SLICE, 20), MOST_BOXES / inView.length)) {
        this.addShares(rows, y, from, to, boxesFor);
        crowded++;
      } else {
        // One that is wide enough gives up a pixel, to part it from the next.
        for (const { boxes, start, end } of runs)
          boxes.add(start, end - start > 5 * pixel ? end - pixel : end, y + TOP, y + BOTTOM);
      }
      for (const [start, end] of spansOf(
        slices,
        rows.filter((row) => slices.critical[row]),
        pixel / 2,
      )) {
        boxesOf("critical path", COLOURS.critical).add(start, Math.max(end, start + pixel), y + BOTTOM, y + underline);
      }
    });
    if (crowded) notes.push("Where slices are too thin to draw, heights show the shares of work and waiting.");
    const arrows = this.arrows(inView, pixel, notes);
    const critical = (lanes) => lanes.reduce((sum, lane) => sum + lane.critical, 0);
    const elsewhere = 1 - critical(this.shown) / critical(this.lanes);
    if (elsewhere >= 0.005)
      notes.push(`${number(100 * elsewhere)}% of the critical path is on cores that are not shown.`);
    this.caption.textContent = notes.join(" ");

    const traces = [...this.launchBoxes(), ...Array.from(boxes.values(), (each) => each.trace), arrows];
    const config = { ...CONFIG, doubleClick: false, modeBarButtonsToRemove: ["select2d", "lasso2d", "resetScale2d"] };
    return Plotly.react(this.plot, traces, this.layout(), config);
  }

  // The slices to draw, with thin ones that touch and have one colour joined.
  runsOf(rows, pixel, boxesFor) {
    const runs = [];
    for (const row of rows) {
      const [boxes, start, end] = [boxesFor(row), this.slices.start[row], this.slices.end[row]];
      const [last, isThin] = [runs.at(-1), end - start < 5 * pixel];
      if (isThin && last?.isThin && last.boxes === boxes && last.end === start) last.end = end;
      else runs.push({ boxes, start, end, isThin });
    }
    return runs;
  }

  // In each bin of time, the colours are stacked by their shares, with waiting on top.
  addShares(rows, y, from, to, boxesFor) {
    const bins = Math.ceil(Math.min(this.element.clientWidth / 3, MOST_BOXES / 2 / this.shown.length));
    const step = (to - from) / bins;
    const byColour = new Map();
    for (const row of rows) {
      const boxes = boxesFor(row);
      if (!byColour.has(boxes)) byColour.set(boxes, []);
      byColour.get(boxes).push(row);
    }
    const isWaiting = ([boxes]) => boxes.trace.name === "waiting";
    const floor = new Float64Array(bins).fill(y + BOTTOM);
    for (const [boxes, own] of [...byColour].sort((a, b) => isWaiting(a) - isWaiting(b))) {
      sharesOf(this.slices, own, from, to, bins).forEach((share, bin) => {
        const top = floor[bin] - share * (BOTTOM - TOP);
        if (share) boxes.add(from + bin * step, from + (bin + 1) * step, top, floor[bin]);
        floor[bin] = top;
      });
    }
  }

  // From what ended each wait in view to that wait's end. Where they would crowd, only the longest wait has one.
  arrows(inView, pixel, notes) {
    const { slices, content } = this;
    const laneOf = (row) => this.shown.findIndex((lane) => lane.first <= row && row < lane.stop);
    const length = (row) => slices.end[row] - slices.start[row];
    const isWanted = (row) => slices.cause[row] >= 0 && (this.isPicked(row) || this.isPicked(slices.cause[row]));
    const longest = new Map();
    const wanted = inView.map((rows) => rows.filter(isWanted));
    const waits = wanted.flat().length;
    wanted.forEach((rows, y) => {
      for (const row of rows) {
        const spot = Math.floor(slices.end[row] / pixel / PIXELS_AN_ARROW) * inView.length + y;
        if (!longest.has(spot) || length(longest.get(spot)) < length(row)) longest.set(spot, row);
      }
    });
    const spaced = waits <= FEW_ARROWS ? wanted.flat() : [...longest.values()];
    const drawn = spaced.sort((a, b) => length(b) - length(a)).slice(0, MOST_ARROWS);
    if (drawn.length < waits) notes.push(`${drawn.length} of ${number(waits)} arrows are drawn; zoom in for the rest.`);
    const marker = {
      symbol: "arrow",
      angleref: "previous",
      size: [],
      color: COLOURS.arrow,
      opacity: 1,
      line: { width: 0 },
    };
    const trace = {
      name: "flags",
      x: [],
      y: [],
      mode: "lines+markers",
      line: { color: COLOURS.arrow, width: 1, simplify: false },
      marker,
    };
    for (const row of drawn) {
      const [tail, head] = [laneOf(slices.cause[row]), laneOf(row)];
      // A flag from a core that is not shown comes in from between two lanes.
      const origin = tail < 0 ? head - 0.7 : tail;
      trace.x.push(slices.end[slices.cause[row]] / content.mhz, slices.end[row] / content.mhz, null);
      trace.y.push(origin, head, null);
      marker.size.push(0, 8, 0);
    }
    return trace;
  }

  // In a joint timeline, a lane above the others for the launches themselves.
  launchBoxes() {
    if (!this.isJoint) return [];
    const byName = new Map();
    for (const { name, start, end } of this.content.launches) {
      if (!byName.has(name))
        byName.set(name, new Boxes("launch", LAUNCH_COLOURS[byName.size % LAUNCH_COLOURS.length], 1));
      byName.get(name).add(start, end, -this.headroom() - 0.45, -0.55);
    }
    return Array.from(byName.values(), ({ trace }) => ({
      ...trace,
      line: { width: 1, color: "white", simplify: false },
    }));
  }

  headroom() {
    if (!this.isJoint) return 0;
    return this.shown.length <= MOST_TALL_LANES ? 1 : 5;
  }

  // What a blank stretch means: launch overhead, a part that was not kept, or that the launch has ended.
  marks() {
    const [from, to] = this.range;
    const shapes = [];
    const annotations = [];
    const pixels = (start, end) =>
      ((Math.min(end, to) - Math.max(start, from)) / (to - from)) * (this.element.clientWidth - 90);
    const write = (words, start, end, y, color) => {
      if (pixels(start, end) < 6.5 * words.length) return;
      const x = (Math.max(start, from) + Math.min(end, to)) / 2;
      annotations.push({ text: text(words), x, y, showarrow: false, font: { size: 11, color } });
    };
    const middle = (this.shown.length - 1) / 2;
    for (const { name, start, running, cut, end } of this.content.launches) {
      if (pixels(start, end) < 2) continue;
      if (this.isJoint) write(name, start, end, -(this.headroom() + 1) / 2, COLOURS.critical);
      write(pixels(start, running) < 100 ? "launch" : "launch overhead", start, running, middle, COLOURS.note);
      const across = { y0: -0.5, y1: this.shown.length - 0.5, layer: "below" };
      if (cut !== null) {
        shapes.push({ type: "rect", x0: cut, x1: end, ...across, fillcolor: "#fbeaec", line: { width: 0 } });
        write(pixels(cut, end) < 160 ? "not kept" : "still running; not kept", cut, end, middle, COLOURS.cut);
      }
      if (pixels(start, end) > 20) {
        shapes.push({
          type: "line",
          x0: end,
          x1: end,
          ...across,
          line: { width: 1, dash: "dot", color: COLOURS.note },
        });
      }
    }
    write("ended", this.content.launches.at(-1).end, to, middle, COLOURS.note);
    return { shapes, annotations };
  }

  layout() {
    const { shown } = this;
    const isTall = shown.length <= MOST_TALL_LANES;
    const named = shown.flatMap((lane, y) => (isTall || lane.core !== shown[y - 1]?.core ? [y] : []));
    return {
      ...LAYOUT,
      ...this.marks(),
      width: this.element.clientWidth,
      height: 70 + (Math.max(shown.length, 1) + this.headroom()) * (isTall ? 30 : 6),
      dragmode: this.plot.layout?.dragmode ?? "zoom",
      hovermode: false,
      showlegend: false,
      xaxis: { title: { text: "µs", standoff: 4 }, range: [...this.range], zeroline: false, gridcolor: "#f0f2f6" },
      yaxis: {
        tickvals: named,
        ticktext: named.map((y) => text(isTall ? `${shown[y].core} ${shown[y].pipe} ` : `${shown[y].core} `)),
        range: [shown.length - 0.5, -0.5 - this.headroom()],
        ticks: "",
        fixedrange: true,
        automargin: true,
        showgrid: false,
        zeroline: false,
      },
    };
  }

  listen() {
    const { plot } = this;
    this.choice.addEventListener("change", () => this.draw());
    this.unpick.addEventListener("click", () => this.pick(null));
    plot.on("plotly_relayout", (change) => {
      if (!Object.keys(change).some((key) => key.startsWith("xaxis."))) return;
      this.range = change["xaxis.autorange"] ? this.whole : [...plot.layout.xaxis.range];
      this.draw();
    });
    plot.addEventListener("mousemove", (event) => this.hover(event));
    plot.addEventListener("mouseleave", () => this.hover(null));
    plot.addEventListener("mousedown", (event) => this.press(event), { capture: true });
  }

  // By the browser's count of clicks. plotly times its own handlers, so it misses a double click on a busy page.
  press(down) {
    clearTimeout(this.leaving);
    if (down.button !== 0 || !down.target.closest(".draglayer")) return;
    const link = this.under(down)?.link;
    const release = (up) => {
      if (Math.abs(up.clientX - down.clientX) > 4) return;
      if (down.detail === 2) {
        this.range = this.whole;
        setTimeout(() => this.draw());
      } else if (link) {
        // While zoomed in, a click may be the first of two.
        this.leaving = setTimeout(() => goTo(link), this.range === this.whole ? 0 : 450);
      }
    };
    window.addEventListener("mouseup", release, { once: true, capture: true });
    this.hover(null);
  }

  // The launch or the slice under the pointer: the lines that describe it, and where it leads.
  under(event) {
    const { slices, content } = this;
    const box = this.plot.querySelector(".nsewdrag").getBoundingClientRect();
    const [across, down] = [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
    if (across < 0 || across > 1 || down < 0 || down >= 1) return null;
    const time = this.range[0] + across * (this.range[1] - this.range[0]);
    const launch = content.launches.find(({ end }) => time <= end);
    if (!launch) return null;
    const span = (start, end) =>
      `${number(end - start, 3)} µs (${number((end - start) * launch.mhz)} cycles), from ${number(start, 3)} µs`;
    const lane = this.shown[Math.floor(down * (this.shown.length + this.headroom())) - this.headroom()];
    if (!lane) return { lines: [[launch.name, "strong"], [span(launch.start, launch.end)]], link: launch.link };

    const [cycle, reach] = [time * content.mhz, (2 * (this.range[1] - this.range[0]) * content.mhz) / box.width];
    const row =
      rowsBetween(slices, lane, cycle, cycle)[0] ?? rowsBetween(slices, lane, cycle - reach, cycle + reach)[0];
    if (row === undefined) return null;
    const { name, detail, stack } = slices.labelOf(row);
    const coreName = (core) => launch.cores?.[core] ?? core;
    const lines = [
      [
        `${name} on ${coreName(lane.core)} ${lane.pipe}${slices.critical[row] ? ", on the critical path" : ""}`,
        "strong",
      ],
      [span(slices.start[row] / content.mhz, slices.end[row] / content.mhz)],
      [detail],
      [`${stack[0].place}: ${stack[0].text}`, "code"],
    ];
    if (stack.length > 1)
      lines.push([
        `called from ${stack
          .slice(1)
          .map(({ place }) => place)
          .join(", from ")}`,
      ]);
    if (slices.cause[row] >= 0) {
      const cause = slices.labelOf(slices.cause[row]);
      const { core } = this.lanes.find(({ first, stop }) => first <= slices.cause[row] && slices.cause[row] < stop);
      lines.push([`ended by ${cause.name} on ${coreName(core)} ${cause.pipe}, at ${cause.stack[0].place}`]);
    }
    return { lines, link: stack[0].link };
  }

  // The tip is the page's own and not plotly's, which is cut off at the plot's edge.
  hover(event) {
    const found = event && !event.buttons && this.under(event);
    const { tip } = this;
    tip.hidden = !found;
    this.element.classList.toggle("pointing", Boolean(found?.link));
    if (!found) return;
    tip.replaceChildren();
    for (const [textContent, className = ""] of found.lines) add(tip, "div", { textContent, className });
    const { clientWidth, clientHeight } = document.documentElement;
    const fitsBelow = event.clientY + 16 + tip.offsetHeight < clientHeight;
    tip.style.left = `${Math.max(4, Math.min(event.clientX + 12, clientWidth - tip.offsetWidth - 4))}px`;
    tip.style.top = `${Math.max(4, fitsBelow ? event.clientY + 16 : event.clientY - 12 - tip.offsetHeight)}px`;
  }
}
