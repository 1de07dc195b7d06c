// Unpacks what _packing.py packed. Users' text reaches the document only as text nodes and attribute values.

const byId = (id) => document.getElementById(id);
const whole = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const range = (length) => Array.from({ length }, (_, index) => index);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function series(names, most = 8) {
  const shown = names.length > most ? [...names.slice(0, most - 1), `${whole(names.length - most + 1)} more`] : names;
  return [shown.slice(0, -1).join(", "), shown.at(-1)].filter(Boolean).join(" and ");
}

async function inflated(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

const GAP = -32768;
const CODINGS = {
  code: [Uint32Array, (stored) => stored],
  float: [Float32Array, (stored) => stored],
  log10: [Float32Array, (stored) => Float64Array.from(stored, (power) => 10 ** power)],
  hundredths: [Int16Array, (stored) => Float32Array.from(stored, (value) => (value === GAP ? NaN : value / 100))],
};

// An array is stored as all of its first bytes, then all of its second bytes, and so on.
function decoded({ coding, start, length }, planes) {
  const [Type, convert] = CODINGS[coding];
  const size = Type.BYTES_PER_ELEMENT;
  const bytes = new Uint8Array(size * length);
  for (let plane = 0; plane < size; plane++) {
    for (let i = 0; i < length; i++) bytes[size * i + plane] = planes[start + plane * length + i];
  }
  return convert(new Type(bytes.buffer));
}

async function unpack() {
  const planes = new Uint8Array(await (await inflated("arrays")).arrayBuffer());
  const text = await (await inflated("contents")).text();
  return JSON.parse(text, (_, value) => (value?.coding ? decoded(value, planes) : value));
}

// The place of each gene in a list of genes, or -1.
function placesIn(list, nGenes) {
  const places = new Int32Array(nGenes).fill(-1);
  list.forEach((gene, place) => (places[gene] = place));
  return places;
}

// A column with `parts` has one run of values for each part.
const partsOf = (column, row) => column.parts.map((_, part) => column.values[part * (column.values.length / column.parts.length) + row]);
const decimal = (value) => (Math.abs(value) < 0.005 ? 0 : value).toFixed(2);

function shownText(column, row) {
  if (column.kind === "interval") {
    const [low, high] = partsOf(column, row);
    return Number.isNaN(low) ? "" : `${decimal(low)} to ${decimal(high)}`;
  }
  const value = column.values[row];
  if (column.kind === "words") return column.words[value];
  if (Number.isNaN(value)) return "";
  if (column.kind === "pvalue") return value === 0 ? "<1e-300" : value < 0.001 ? value.toExponential(1) : value.toPrecision(2);
  if (column.kind === "share") return value > 0 && value < 0.005 ? "<1%" : `${Math.round(100 * value)}%`;
  return column.kind === "integer" ? String(Math.round(value)) : decimal(value);
}
