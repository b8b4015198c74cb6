// The searchable table. A row is a list of places in `texts`, and one page of rows exists at a time.

const PAGE = 25;
const textCells = (row, tr) => row.forEach((text) => add(tr, "td", {}, texts[text]));
const tables = [
  {
    label: "Pods",
    headings: ["when", "pod", "by", "from → to", "outcome", "why"],
    rows: data.events ?? [],
    draw([when, pod, original, by, from, to, outcome, why], tr) {
      add(tr, "td", {}, texts[when]);
      const name = add(tr, "td", {}, texts[pod]);
      if (original !== pod) add(name, "small", {}, `for ${texts[original]}`);
      add(tr, "td", {}, texts[by]);
      add(tr, "td", {}, [texts[from], texts[to]].filter(Boolean).join(" → "));
      add(tr, "td", { "data-outcome": texts[outcome] }, texts[outcome]);
      add(tr, "td", { class: "wraps" }, texts[why]);
    },
  },
  {
    label: "Nodes",
    headings: ["node", "zone", ...measures.map((measure) => measure.label)],
    rows: nodes.map((node) => Object.assign([node.name, node.zone], { node })),
    draw(row, tr) {
      textCells(row, tr);
      measures.forEach((measure) => add(tr, "td", {}, change(row.node, measure)));
    },
  },
  ...data.tables.map((table) => ({ ...table, draw: textCells })),
].filter((table) => table.rows.length > 0);

const lowered = texts.map((text) => text.toLowerCase());
const view = { table: null, traced: null };
const showRows = pager(byId("details").querySelector(".pager"), PAGE, (rows) => {
  const { draw, headings } = view.table, body = byId("table").tBodies[0];
  body.replaceChildren();
  for (const row of rows) {
    const tr = add(body, "tr");
    draw(row, tr);
    [...tr.cells].forEach((cell, place) => (cell.dataset.label = headings[place]));
  }
});

/** Keeps the rows that have each word of the search in one of their cells. */
function search() {
  const tests = wordsIn(byId("search")).map((word) => lowered.map((text) => text.includes(word)));
  const { table, traced } = view;
  const matches = table.rows.filter(
    (row) => tests.every((has) => row.some((text) => has[text])) && (!traced || row.some((text) => traced.has(text))),
  );
  byId("tracing").hidden = !traced;
  showRows(matches);
}

function showTable(table) {
  const head = byId("table").tHead;
  head.replaceChildren();
  const tr = add(head, "tr");
  table.headings.forEach((heading) => add(tr, "th", { scope: "col" }, heading));
  Object.assign(view, { table, traced: null });
  search();
}

if (tables.length > 0) {
  byId("details").hidden = false;
  const pressTab = choice(byId("tabs"), tables, showTable);
  byId("search").addEventListener("input", search);
  const goTo = (place) => {
    byId("search").value = "";
    pressTab(place);
    byId("details-title").focus();
  };
  byId("tracing").querySelector("button").addEventListener("click", () => goTo(tables.indexOf(view.table)));
  for (const button of document.querySelectorAll("button[data-table]")) {
    button.hidden = false;
    button.addEventListener("click", () => goTo(tables.findIndex((table) => table.id === button.dataset.table)));
  }

  const inEvents = new Set((data.events ?? []).map(([, , original]) => original));
  document.querySelectorAll(".finding").forEach((finding, place) => {
    const button = finding.querySelector("button"), pods = data.findings[place];
    if (!pods.some((pod) => inEvents.has(pod))) return;
    button.hidden = false;
    button.addEventListener("click", () => {
      goTo(0);
      view.traced = new Set(pods);
      byId("tracing").firstChild.textContent = `Only the pods of “${finding.querySelector("strong").textContent}”`;
      search();
    });
  });
}
