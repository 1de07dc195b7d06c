// The figures that follow the reader's choices, as SVG.

const WIDTH = 350;
const LETTER = 6.6; // the width of a letter in a label

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
const tip = (text) => shape("title", {}, text);
const segment = (x1, y1, x2, y2, kind) => shape("line", { x1, y1, x2, y2, class: kind });
const label = (x, y, text, anchor = "middle", kind = "") => shape("text", { x, y, "text-anchor": anchor, class: kind }, text);
const picture = (height, name) => shape("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": name });
const mean = (numbers) => numbers.reduce((sum, number) => sum + number, 0) / numbers.length;

// Maps `numbers` to the pixels from `from` to `to`. A `least` span keeps noise from filling the figure.
function scale(numbers, from, to, least = 1e-9) {
  let low = Infinity, high = -Infinity;
  for (const number of numbers) if (Number.isFinite(number)) [low, high] = [Math.min(low, number), Math.max(high, number)];
  const pad = Math.max(0.05 * (high - low), (least - (high - low)) / 2);
  [low, high] = [low - pad, high + pad];
  const power = 10 ** Math.floor(Math.log10((high - low) / 5));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= 6);
  const first = Math.ceil(low / step);
  const ticks = range(Math.floor(high / step) - first + 1).map((i) => Number(((first + i) * step).toPrecision(8)));
  return Object.assign((value) => from + ((value - low) / (high - low)) * (to - from), { ticks, from, to });
}

function axisBelow(svg, x, top, bottom, title) {
  for (const tick of x.ticks) svg.append(segment(x(tick), top, x(tick), bottom, tick ? "grid" : "zero"), label(x(tick), bottom + 14, tick));
  svg.append(label(Math.min((x.from + x.to) / 2, WIDTH - (title.length * LETTER) / 2), bottom + 31, title));
}

function axisBeside(svg, y, left, title) {
  for (const tick of y.ticks) svg.append(segment(left, y(tick), WIDTH - 6, y(tick), tick ? "grid" : "zero"), label(left - 5, y(tick) + 4, whole(tick), "end"));
  const turned = label(0, 0, title);
  turned.setAttribute("transform", `translate(11 ${(y.from + y.to) / 2}) rotate(-90)`);
  svg.append(turned);
}

// A named row for each of `names`, over a scale of `numbers`.
function inRows(names, numbers, title, { least, strong, notes }) {
  const step = names.length > 20 ? 14 : names.length > 6 ? 18 : 28;
  const left = 16 + LETTER * Math.min(20, Math.max(...names.map((name) => name.length)));
  const bottom = 6 + step * names.length;
  const svg = picture(bottom + 37, title);
  const x = scale(numbers, left, WIDTH - (notes ? 40 : 10), least);
  const y = (place) => 6 + step * (place + 0.5);
  axisBelow(svg, x, 6, bottom, title);
  names.forEach((name, row) => {
    const text = label(left - 7, y(row) + 4, cut(name, 20), "end", row === strong ? "strong" : "");
    text.append(tip(name));
    svg.append(text, segment(left, y(row), x.to, y(row), "grid"));
    if (notes) svg.append(label(WIDTH - 1, y(row) + 4, notes[row], "end"));
  });
  return { svg, at: (place, value) => [x(value), y(place)] };
}

// Groups side by side, or a measurement, along the bottom.
function inColumns({ groups, places, along, unit }, values) {
  const bottom = 205;
  const svg = picture(bottom + (groups.length ? 22 : 37), unit);
  const y = scale(values, bottom, 8, 1);
  const x = groups.length ? (place) => 46 + ((WIDTH - 52) * (place + 0.5)) / groups.length : scale(places, 46, WIDTH - 8);
  axisBeside(svg, y, 46, unit);
  if (!groups.length) axisBelow(svg, x, 8, bottom, cut(along, 40));
  svg.append(...groups.map((name, place) => label(x(place), bottom + 16, name, "middle", "strong")));
  return { svg, at: (place, value) => [x(place), y(value)] };
}

const dot = ([cx, cy], r, kind, text) => shape("circle", { cx, cy, r, class: kind }, tip(text));

// One gene's value in each sample, with the groups' means and the lines that join a donor's samples.
function samplesPlot(evidence, values) {
  const { groups, places, names, colours, lines } = evidence;
  const fits = groups.every((name) => name.length * LETTER * 1.1 < (WIDTH - 52) / groups.length);
  const { svg, at } = fits && evidence.kind === "samples" ? inColumns(evidence, values) : inRows(groups, values, evidence.unit, { least: 1 });
  const known = (points) => points.filter((point) => !Number.isNaN(values[point]));
  for (const line of lines) {
    svg.append(shape("polyline", { points: known(line).map((point) => at(places[point], values[point])).join(" "), class: "pair" }));
  }
  const points = known(range(values.length));
  const radius = points.length > 100 ? 2.2 : points.length > 30 ? 3.2 : 4;
  for (const point of points) {
    svg.append(dot(at(places[point], values[point]), radius, `sample colour${colours[point] % 7}`, `${names[point]}: ${decimal(values[point])}`));
  }
  for (const place of evidence.kind === "samples" ? groups.keys() : []) {
    const members = points.filter((point) => Math.round(places[point]) === place).map((point) => values[point]);
    if (members.length > 1) svg.append(segment(...at(place - 0.3, mean(members)), ...at(place + 0.3, mean(members)), "mean"));
  }
  return svg;
}

// One gene's level in each group, highest first.
function levelsPlot({ groups, unit }, values, shares, own) {
  const order = range(groups.length).filter((group) => !Number.isNaN(values[group])).sort((a, b) => values[b] - values[a]);
  const notes = shares && order.map((group) => `${Math.round(100 * shares[group])}%`);
  const names = order.map((group) => groups[group]);
  const { svg, at } = inRows(names, values, unit, { least: 1, strong: names.indexOf(own), notes });
  order.forEach((group, row) => {
    const kind = `sample colour${Number(groups[group] === own)}`;
    svg.append(dot(at(row, values[group]), 4.2, kind, `${groups[group]}: ${decimal(values[group])}`));
  });
  return svg;
}

// One gene's estimate and interval in each contrast or subset.
function forestPlot(estimates, current) {
  const numbers = [0, ...estimates.flatMap(({ low, high }) => [low, high])];
  const { svg, at } = inRows(estimates.map(({ name }) => name), numbers, "log2 fold change, with 95% interval", { least: 1, strong: current });
  estimates.forEach(({ value, low, high, call }, row) => {
    if (Number.isNaN(low)) return svg.append(label(WIDTH - 10, at(row, 0)[1] + 4, call.label, "end", "faint"));
    svg.append(segment(...at(row, low), ...at(row, high), `interval ${call.tone}`));
    svg.append(dot(at(row, value), 3.6, call.tone || "plain", `${decimal(value)}: ${call.label}`));
  });
  return svg;
}

// Every row as a point. Gives the figure, and a function that rings one row.
function cloudPlot({ xs, ys, xTitle, yTitle, tone, name, choose }) {
  const bottom = 235;
  const svg = picture(bottom + 37, `${yTitle} against ${xTitle}`);
  const rows = range(xs.length).filter((row) => Number.isFinite(xs[row] + ys[row]));
  if (!rows.length) return { svg, ring() {} };
  const x = scale(rows.map((row) => xs[row]), 46, WIDTH - 6, 1), y = scale(rows.map((row) => ys[row]), bottom, 8, 1);
  axisBeside(svg, y, 46, yTitle);
  axisBelow(svg, x, 8, bottom, xTitle);
  for (const kind of ["", "down", "up"]) {
    // A path of dots for each colour, one to a half pixel, is quick to draw and to print.
    const dots = new Set(rows.filter((row) => tone(row) === kind).map((row) => `M${Math.round(2 * x(xs[row])) / 2} ${Math.round(2 * y(ys[row])) / 2}h0`));
    svg.append(shape("path", { d: [...dots].join(""), class: `cloud ${kind}`, "stroke-width": dots.size > 300 ? 2 : 4 }));
  }
  svg.addEventListener("click", (event) => {
    const to = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
    const distance = (row) => Math.hypot(x(xs[row]) - to.x, y(ys[row]) - to.y);
    const nearest = rows.reduce((best, row) => (distance(row) < distance(best) ? row : best));
    if (distance(nearest) < 15) choose(nearest);
  });
  const mark = svg.appendChild(shape("g", { class: "ring" }));
  function ring(row) {
    if (!Number.isFinite(xs[row] + ys[row])) return mark.replaceChildren();
    const [cx, cy] = [x(xs[row]), y(ys[row])];
    const onLeft = cx > 0.55 * WIDTH;
    mark.replaceChildren(shape("circle", { cx, cy, r: 5 }), label(cx + (onLeft ? -9 : 9), cy + 4, cut(name(row), 22), onLeft ? "end" : "start", "strong"));
  }
  return { svg, ring };
}

function histogramPlot(counts) {
  const bottom = 235;
  const svg = picture(bottom + 37, "Histogram of p-values");
  const x = scale([0, 1], 56, WIDTH - 6), y = scale([0, ...counts], bottom, 8, 1);
  axisBeside(svg, y, 56, "Genes");
  axisBelow(svg, x, bottom, bottom, "P-value");
  const width = x(1 / counts.length) - x(0);
  counts.forEach((count, bin) => {
    svg.append(shape("rect", { x: x(0) + bin * width, y: y(count), width: width - 1, height: y(0) - y(count), class: "colour0" }, tip(whole(count))));
  });
  svg.append(segment(x(0), y(mean(counts)), x(1), y(mean(counts)), "flat"));
  return svg;
}
