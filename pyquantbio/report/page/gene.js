// The panel with one gene's evidence.

const withRole = (view, role) => view.columns.find((column) => column.role === role);
const note = (text) => element("p", { className: "note" }, text);

function evidenceOf({ evidence, genes, noun }, view, gene, row) {
  const source = evidence[view.evidence];
  if (!source) return [];
  source.placeOf ??= placesIn(source.genes, genes.names.length);
  const place = source.placeOf[gene];
  if (place < 0) return [note(`To stay small, the page keeps the values of the best ${counted(source.genes.length, noun)} only. pqb.pl.gene draws any of them.`)];
  const pick = (matrix) => matrix && source.names.map((_, point) => matrix[point * source.genes.length + place]);
  const values = pick(source.values);
  if (values.every(Number.isNaN)) return [note(`This ${noun} has no values to show.`)];
  if (source.kind !== "levels") return [samplesPlot(source, values), key(source), note(source.caption)];
  const best = withRole(view, "group");
  const own = best && row >= 0 ? shownText(best, row) : view.name;
  return [levelsPlot(source, values, pick(source.shares), own), note(source.caption)];
}

function key({ legend }) {
  const entries = legend.map((name, colour) => element("span", {}, element("i", { className: `colour${colour}` }), name));
  return element("p", { className: "key" }, ...entries);
}

// The same contrast in every subset, or else every contrast.
function elsewhere({ views }, view, gene) {
  const bySubset = views.some(({ subset }) => subset !== view.subset);
  const others = views.filter((other) => withRole(other, "interval") && (!bySubset || other.name === view.name));
  const estimates = others.map((other) => {
    const row = other.rowOf[gene];
    const [low, high] = row < 0 ? [NaN, NaN] : partsOf(withRole(other, "interval"), row);
    const value = withRole(other, "effect").values[row] ?? NaN;
    return { name: bySubset ? other.subset : other.name, value, low, high, call: callOf(other, gene) };
  });
  if (estimates.length < 2 || estimates.every(({ low }) => Number.isNaN(low))) return [];
  const title = `In every ${bySubset ? byId("subset").dataset.of : "contrast"}`;
  return [element("h4", {}, title), forestPlot(estimates, others.indexOf(view))];
}

function genePanel(contents, view, gene) {
  const { names, ids, notes } = contents.genes;
  const row = view.rowOf[gene], call = callOf(view, gene);
  const pairs = (entries, className) =>
    element("dl", { className }, ...entries.filter(([, text]) => text).flatMap(([title, text]) => [element("dt", {}, title), element("dd", {}, text)]));
  const numbers = row < 0 ? [] : view.columns.filter(({ kind }) => kind !== "strip").map((column) => [column.title, shownText(column, row)]);
  return [
    element("h3", {}, names[gene]),
    element("p", { className: "why" }, pill(call), ` ${call.why}`),
    ...evidenceOf(contents, view, gene, row),
    pairs(numbers, "numbers"),
    ...elsewhere(contents, view, gene),
    pairs([["ID", ids?.[gene] !== names[gene] && ids?.[gene]], ...notes.map(({ title, values }) => [title, values[gene]])], "about"),
  ];
}
