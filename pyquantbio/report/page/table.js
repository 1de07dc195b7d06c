// The gene table: which rows it has, in which order, and how they are shown and handed over.
// A row is a place in a view's ranking. Only one page of rows is ever in the document.

const callOf = (view, gene) => view.calls[view.call[gene]];
const pill = (call) => element("span", { className: `call ${call.tone}` }, call.label);
const classOf = (column) => `${column.kind}${column.main ? "" : " minor"}`;

function strip(column, row) {
  const squares = partsOf(column, row).map((z, part) => {
    const square = element("i", { title: `${column.parts[part]}: ${Number.isNaN(z) ? "none" : decimal(z)}` });
    if (!Number.isNaN(z)) square.style.background = `rgb(${z > 0 ? "178 24 43" : "33 102 172"} / ${Math.abs(z) / 2.8})`;
    return square;
  });
  return element("div", {}, ...squares);
}

// A narrow column may break a name such as Adrenal.Gland at its joints.
function content(column, row) {
  if (column.kind === "strip") return [strip(column, row)];
  const text = shownText(column, row);
  return column.kind === "words" ? text.split(/(?<=[._])/).flatMap((piece) => [piece, element("wbr")]) : [text];
}

// Empty fields come last in both directions, and ties keep their rank.
function sortedRows(keys, descending) {
  const empty = (row) => keys[row] === "" || Number.isNaN(keys[row]);
  const rows = range(keys.length);
  const compare = typeof keys[0] === "string" ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => (a > b) - (a < b);
  const known = rows.filter((row) => !empty(row)).sort((a, b) => (descending ? -1 : 1) * compare(keys[a], keys[b]));
  return known.concat(rows.filter(empty));
}

// A spreadsheet would run a field that starts with one of these as a formula.
const inert = (text) => text.replace(/^[=+\-@\t\r]/, "'$&");
const quoted = (text) => `"${inert(text).replaceAll('"', '""')}"`;
const figures = (value, digits) => (Number.isNaN(value) ? "" : String(Number(value.toPrecision(digits))));

class GeneTable {
  // `changed` is called when other rows are shown.
  constructor(genes, noun, changed) {
    Object.assign(this, { genes, noun, changed, sort: null, wanted: null, first: 0 });
  }

  setView(view) {
    this.view = view;
    const { names } = this.genes;
    const ofGenes = (text) => () => Array.from(view.order, text);
    this.headings = [
      { title: "Gene", className: "name", keys: ofGenes((gene) => names[gene]) },
      { title: "Result", className: "result", keys: ofGenes((gene) => callOf(view, gene).label) },
      ...view.columns.map((column) => ({
        title: column.title,
        className: classOf(column),
        keys: !column.parts.length && (() => (column.kind === "words" ? Array.from(column.values, (code) => column.words[code]) : column.values)),
        largestFirst: !["words", "pvalue"].includes(column.kind),
      })),
    ];
    const headers = this.headings.map((heading) => {
      const button = heading.keys && element("button", { type: "button", onclick: () => this.sortBy(heading) }, heading.title);
      return (heading.header = element("th", { scope: "col", abbr: heading.title, className: heading.className }, button || heading.title));
    });
    byId("table").tHead.rows[0].replaceChildren(...headers);
    byId("legend").replaceChildren(...view.columns.flatMap(({ title, help }) => [element("strong", {}, `${title}: `), `${help} `]));
    this.reorder();
  }

  // Clicks give the usual direction, then the other, then the ranking again.
  sortBy({ title, largestFirst = false }) {
    const again = this.sort?.title === title;
    this.sort = again && this.sort.descending !== largestFirst ? null : { title, descending: again ? !largestFirst : largestFirst };
    this.reorder();
  }

  reorder() {
    const by = this.headings.find(({ title }) => title === this.sort?.title);
    if (!by) this.sort = null;
    for (const { header } of this.headings) header.removeAttribute("aria-sort");
    by?.header.setAttribute("aria-sort", this.sort.descending ? "descending" : "ascending");
    this.ordered = by ? sortedRows(by.keys(), this.sort.descending) : range(this.view.order.length);
    this.filter();
  }

  // `wanted` is null for every gene, or else has `closeness` and `unknown` as from a search, and its `words`.
  want(wanted) {
    this.wanted = wanted;
    this.filter();
  }

  filter() {
    const { view, wanted } = this;
    const closeness = (row) => wanted.closeness.get(view.order[row]);
    const found = wanted ? this.ordered.filter((row) => closeness(row) !== undefined) : this.ordered;
    const passes = (row) => !byId("called").checked || callOf(view, view.order[row]).tone;
    this.rows = found.filter(passes);
    // Under a sort of the reader's own, only exact matches move up.
    const nearness = (row) => Math.min(closeness(row), this.sort ? 1 : 2);
    if (wanted) this.rows.sort((a, b) => nearness(a) - nearness(b));
    this.explain(wanted ? found.filter((row) => !passes(row)).map((row) => view.order[row]) : []);
    this.show(0);
  }

  // Says what became of the genes that were asked for and are not in the table.
  explain(hidden) {
    const { view, wanted, noun } = this;
    const named = (genes) => {
      const exactFirst = genes.sort((a, b) => wanted.closeness.get(a) - wanted.closeness.get(b));
      return series(exactFirst.map((gene) => `${cut(this.genes.names[gene], 40)} (${callOf(view, gene).label})`), 4);
    };
    const beyond = [...(wanted?.closeness.keys() ?? [])].filter((gene) => view.rowOf[gene] < 0);
    const said = [];
    if (hidden.length) {
      const showAll = element("button", { type: "button", onclick: () => byId("called").click() }, hidden.length > 1 ? "Show them" : "Show it");
      said.push(element("p", {}, `The filter hides ${named(hidden)}. `, showAll));
    }
    if (beyond.length) said.push(element("p", {}, `Beyond the ${whole(view.order.length)} rows that the page keeps of this list: ${named(beyond)}.`));
    if (wanted?.unknown.length) said.push(element("p", {}, `No ${noun} here is named ${series(wanted.unknown, 20)}.`));
    byId("missing").replaceChildren(...said);
  }

  get pageSize() {
    return Number(byId("size").value);
  }

  get page() {
    return this.rows.slice(this.first, this.first + this.pageSize);
  }

  show(first) {
    this.first = first;
    byId("table").tBodies[0].replaceChildren(...this.page.map((row) => this.line(row)));
    byId("count").textContent = this.description();
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + this.pageSize >= this.rows.length;
    byId("download").disabled = byId("copy").disabled = !this.rows.length;
    byId("download").textContent = `Download ${counted(this.rows.length, "row")}`;
    this.changed();
  }

  line(row) {
    const { view, genes } = this;
    const gene = view.order[row];
    const about = [genes.ids?.[gene] !== genes.names[gene] && genes.ids?.[gene], ...genes.notes.map(({ values }) => values[gene])];
    const name = element("td", { className: "name" }, element("button", { type: "button" }, genes.names[gene]));
    name.append(element("small", {}, about.filter(Boolean).join(" · ")));
    const fields = view.columns.map((column) => element("td", { className: classOf(column) }, ...content(column, row)));
    const line = element("tr", {}, name, element("td", { className: "result" }, pill(callOf(view, gene))), ...fields);
    line.dataset.gene = gene;
    return line;
  }

  // It is printed too, where the controls are not.
  description() {
    const { view, sort, noun } = this;
    const which = [this.wanted?.words, byId("called").checked && byId("called").dataset.words].filter(Boolean).join(", ");
    if (!this.rows.length) return `No ${noun} ${which}`;
    const order = sort ? `sorted by ${sort.title}, ${sort.descending ? "descending" : "ascending"}` : view.ordering;
    const rows = `Rows ${whole(this.first + 1)} to ${whole(this.first + this.page.length)} of ${whole(this.rows.length)}`;
    const kept = view.order.length < view.rowOf.length && !which && `the best of ${counted(view.rowOf.length, noun)}`;
    return [rows, kept, which, order].filter(Boolean).join(", ");
  }

  // All the rows that pass, in their order.
  csv() {
    const { view, genes } = this;
    const texts = [["Gene", genes.names], ["ID", genes.ids], ...genes.notes.map(({ title, values }) => [title, values])].filter(([, values]) => values);
    const titles = view.columns.flatMap(({ title, parts }) => (parts.length ? parts.map((part) => `${title}: ${part}`) : title));
    const fields = (column, row) => {
      if (column.parts.length) return partsOf(column, row).map((value) => (Number.isNaN(value) ? "" : decimal(value)));
      return column.kind === "words" ? quoted(column.words[column.values[row]]) : figures(column.values[row], column.kind === "pvalue" ? 4 : 6);
    };
    const lines = this.rows.map((row) => {
      const gene = view.order[row];
      const words = [...texts.map(([, values]) => values[gene]), callOf(view, gene).label];
      return [...words.map(quoted), ...view.columns.flatMap((column) => fields(column, row))];
    });
    return [[...texts.map(([title]) => title), "Result", ...titles].map(quoted), ...lines].map((line) => `${line.join(",")}\r\n`).join("");
  }
}
