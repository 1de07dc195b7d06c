// Joins the controls to the table, the gene's panel and the figures.

function start(contents) {
  const { genes, views, noun } = contents;
  const panel = byId("gene"), body = byId("table").tBodies[0];
  const beside = matchMedia("(min-width: 1100px)");
  const table = new GeneTable(genes, noun, placePanel);
  let view, search, clouds = [];
  let chosen = null; // the reader's choice; without one, a wide screen shows the first row
  for (const each of views) each.rowOf = placesIn(each.order, genes.names.length);

  // The panel stands beside the table, or on a narrow screen opens under its row.
  function placePanel() {
    byId("genes-and-panel").append(panel);
    body.querySelector(".opened")?.remove();
    const gene = chosen ?? (beside.matches ? view.order[table.page[0]] : undefined);
    const line = body.querySelector(`[data-gene="${gene}"]`);
    for (const other of body.rows) other.querySelector("button").setAttribute("aria-pressed", other === line);
    for (const cloud of clouds) cloud.ring(view.rowOf[gene]);
    panel.hidden = gene === undefined;
    if (panel.hidden) return;
    panel.replaceChildren(...genePanel(contents, view, gene));
    if (line && !beside.matches) {
      const colSpan = [...line.cells].filter((field) => field.offsetWidth).length;
      line.after(element("tr", { className: "opened" }, element("td", { colSpan }, panel)));
    }
  }

  function choose(gene) {
    chosen = gene;
    placePanel();
  }

  function turnTo(position) {
    chosen = view.order[table.rows[position]];
    table.show(position - (position % table.pageSize));
    return body.querySelector('[aria-pressed="true"]');
  }

  function chooseInCloud(row) {
    const position = table.rows.indexOf(row);
    position < 0 ? choose(view.order[row]) : turnTo(position);
    panel.scrollIntoView({ block: "nearest" });
  }

  function drawFigures() {
    const effect = withRole(view, "effect");
    clouds = [];
    if (!view.histogram.length) return;
    byId("histogram").replaceChildren(histogramPlot(view.histogram));
    const shared = {
      tone: (row) => callOf(view, view.order[row]).tone,
      name: (row) => genes.names[view.order[row]],
      choose: chooseInCloud,
    };
    const evidence = withRole(view, "pvalue").values.map((p) => -Math.log10(Math.max(p, 1e-300)));
    clouds = [
      cloudPlot({ ...shared, xs: effect.values, ys: evidence, xTitle: effect.title, yTitle: "-log10 p-value" }),
      cloudPlot({ ...shared, xs: withRole(view, "mean").values, ys: effect.values, xTitle: "Mean log2 level", yTitle: effect.title }),
    ];
    byId("volcano").replaceChildren(clouds[0].svg);
    byId("mean-difference").replaceChildren(clouds[1].svg);
  }

  function setView(index) {
    view = views[index];
    const options = (select, names, current) => select?.replaceChildren(...[...new Set(names)].map((name) => new Option(name, name, false, name === current)));
    options(byId("subset"), views.map(({ subset }) => subset), view.subset);
    options(byId("contrast"), views.filter(({ subset }) => subset === view.subset).map(({ name }) => name), view.name);
    for (const part of document.querySelectorAll("[data-only]")) part.hidden = Number(part.dataset.only) !== index;
    for (const button of document.querySelectorAll("[data-view]")) button.setAttribute("aria-pressed", Number(button.dataset.view) === index);
    for (const heading of document.querySelectorAll(".current")) heading.textContent = views.length > 1 ? `: ${view.title}` : "";
    drawFigures();
    table.setView(view);
  }

  function switchView() {
    const inSubset = ({ subset }) => subset === (byId("subset")?.value ?? view.subset);
    const same = views.findIndex((each) => inSubset(each) && each.name === (byId("contrast")?.value ?? view.name));
    setView(same < 0 ? views.findIndex(inSubset) : same);
  }

  function find() {
    const query = byId("search").value.trim();
    search ??= new Search(genes);
    chosen = null;
    byId("leave-set").hidden = true;
    table.want(query ? { ...search.find(query), words: `matching “${cut(query.replace(/\s+/g, " "), 60)}”` } : null);
  }

  function showSet({ name, members }) {
    byId("search").value = "";
    byId("leave-set").hidden = false;
    chosen = null;
    table.want({ closeness: new Map(Array.from(members, (gene) => [gene, 0])), unknown: [], words: `in the set ${name}` });
    byId("genes").scrollIntoView();
  }

  function download() {
    // The byte order mark tells Excel that the text is UTF-8.
    const href = URL.createObjectURL(new Blob(["\ufeff", table.csv()], { type: "text/csv" }));
    element("a", { href, download: `${view.title.replace(/[^\p{L}\p{N}+-]+/gu, "_").slice(0, 80)}.csv` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  async function copyNames() {
    const names = new Set(table.rows.map((row) => genes.names[view.order[row]]));
    await navigator.clipboard.writeText([...names].map((name) => inert(name.replace(/\s+/g, " "))).join("\n"));
    byId("missing").replaceChildren(element("p", {}, `Copied ${counted(names.size, "name")}.`));
  }

  body.addEventListener("click", ({ target }) => {
    const gene = Number(target.closest("[data-gene]")?.dataset.gene);
    if (!Number.isNaN(gene)) choose(gene === chosen && !beside.matches ? null : gene);
  });
  body.addEventListener("keydown", (event) => {
    const line = event.target.closest("[data-gene]"), step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!line || !step) return;
    event.preventDefault();
    const position = table.rows.indexOf(view.rowOf[line.dataset.gene]) + step;
    if (position >= 0 && position < table.rows.length) turnTo(position).focus();
  });
  document.addEventListener("click", ({ target }) => {
    const { view: index, set } = target.closest("[data-view], [data-set]")?.dataset ?? {};
    if (set) showSet(contents.sets[set]);
    if (index) {
      setView(Number(index));
      byId("genes").scrollIntoView();
    }
  });
  for (const select of [byId("subset"), byId("contrast")]) select?.addEventListener("change", switchView);
  byId("search").addEventListener("input", find);
  byId("search").addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
  byId("leave-set").addEventListener("click", find);
  byId("called").addEventListener("change", () => table.filter());
  byId("size").addEventListener("change", () => table.show(0));
  byId("previous").addEventListener("click", () => table.show(table.first - table.pageSize));
  byId("next").addEventListener("click", () => table.show(table.first + table.pageSize));
  byId("download").addEventListener("click", download);
  byId("copy").addEventListener("click", copyNames);
  beside.addEventListener("change", placePanel);
  document.body.classList.add("scripted");
  setView(contents.first);
}

unpack().then(start);
