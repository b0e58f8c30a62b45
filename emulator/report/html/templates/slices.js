// A timeline's slices: unpacking them, finding them, and their shapes. Times here are cycles.
"use strict";

// The inverse of Timeline.pack.
async function columnsOf(base64, number) {
  const packed = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / 8 / number;
  return Array.from({ length: number }, (_, column) => {
    const values = new Float64Array(count);
    for (let byte = 0; byte < 7; byte++) {
      const first = (column * 8 + byte) * count;
      const weight = 256 ** byte;
      for (let row = 0; row < count; row++) values[row] += planes[first + row] * weight;
    }
    return values;
  });
}

const fromZigzag = (code) => (code % 2 ? -(code + 1) / 2 : code / 2);

async function unpack(content) {
  const [label, , end, start] = await columnsOf(content.slices, 4);
  const [critical, cause] = await columnsOf(content.links, 2);
  for (let row = 0, time = 0; row < label.length; row++) {
    start[row] = time + fromZigzag(start[row]);
    time = end[row] += start[row];
    cause[row] = cause[row] ? row + fromZigzag(cause[row]) : -1;
  }
  return { label, start, end, critical, cause, labelOf: (row) => content.labels[label[row]] };
}

// One lane for each pipe of each core, with the rows of its slices and its cycles on the critical path.
function lanesOf(content, slices) {
  const order = Object.keys(content.colours);
  let row = 0;
  return Object.entries(content.cores).flatMap(([core, count]) => {
    const lanes = [];
    for (const stop = row + count; row < stop; row++) {
      const { pipe } = slices.labelOf(row);
      if (lanes.at(-1)?.pipe !== pipe) lanes.push({ core, pipe, first: row, critical: 0 });
      lanes.at(-1).stop = row + 1;
      if (slices.critical[row]) lanes.at(-1).critical += slices.end[row] - slices.start[row];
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

// The rows of a lane's slices that have a length, and lie at least in part between two times.
function rowsBetween(slices, lane, from, to) {
  const rows = [];
  const stop = firstAbove(slices.start, lane.first, lane.stop, to);
  for (let row = firstAbove(slices.end, lane.first, lane.stop, from); row < stop; row++) {
    if (slices.end[row] > slices.start[row]) rows.push(row);
  }
  return rows;
}

// Many rectangles of one colour as a single plotly trace, which draws far faster than a bar for each.
class Boxes {
  constructor(name, colour, mhz) {
    this.mhz = mhz;
    this.trace = {
      name,
      x: [],
      y: [],
      mode: "lines",
      line: { width: 0, simplify: false },
      fill: "toself",
      fillcolor: colour,
    };
  }

  add(start, end, top, bottom) {
    const [left, right] = [start / this.mhz, end / this.mhz];
    this.trace.x.push(left, right, right, left, left, null);
    this.trace.y.push(top, top, bottom, bottom, top, null);
  }
}

// The share of each of `count` equal bins between two times that the rows fill.
function sharesOf(slices, rows, from, to, count) {
  const shares = new Float64Array(count);
  const step = (to - from) / count;
  for (const row of rows) {
    const start = Math.max((slices.start[row] - from) / step, 0);
    const end = Math.min((slices.end[row] - from) / step, count);
    for (let bin = Math.floor(start); bin < end; bin++) shares[bin] += Math.min(end, bin + 1) - Math.max(start, bin);
  }
  return shares;
}

// The rows as [start, end] spans, with those that are less than `gap` apart joined.
function spansOf(slices, rows, gap) {
  const spans = [];
  for (const row of rows) {
    if (spans.length && slices.start[row] - spans.at(-1)[1] <= gap) spans.at(-1)[1] = slices.end[row];
    else spans.push([slices.start[row], slices.end[row]]);
  }
  return spans;
}
