"use strict";
// Every text from the report is set through textContent, so none of it can become markup.

const data = JSON.parse(document.getElementById("data").textContent);
const texts = data.texts;
const byId = (id) => document.getElementById(id);
const figure = (number) => number.toLocaleString("en");

function add(parent, tag, attributes = {}, text = "") {
  const namespace = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(namespace, tag));
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.textContent = text;
  return element;
}

/** Makes a row of buttons of which one is pressed, and returns a function that presses one. */
function choice(parent, options, choose) {
  const buttons = options.map((option) => add(parent, "button", { type: "button" }, option.label));
  const press = (chosen) => {
    buttons.forEach((button, place) => button.setAttribute("aria-pressed", place === chosen));
    choose(options[chosen]);
  };
  buttons.forEach((button, place) => button.addEventListener("click", () => press(place)));
  press(0);
  return press;
}

// The picture of the nodes.

const nodes = data.nodes.map(([name, zone, before, after]) => ({ name, zone, before, after }));
const zones = [...Map.groupBy(nodes, (node) => texts[node.zone])].sort(([a], [b]) => a.localeCompare(b));
const measures = ["cpu requested", "memory requested", "pods", "cpu used", "memory used"]
  .map((label, place) => ({ label, place, unit: label === "pods" ? "" : "%" }))
  .filter(({ place }) => nodes.some((node) => node.before[place] !== null));

const WIDTH = 1080, LEFT = 44, TOP = 18, FLOOR = 200, ZONE_GAP = 18, LETTER = 7;
/** More nodes than this are drawn as a curve for each zone, and not as bars. */
const BARS = 48;
/** More zones than this are drawn as one. */
const ZONES = 12;

function change(node, { place, unit }) {
  const [before, after] = [node.before, node.after].map((load) => `${Math.round(load[place] ?? 0)}${unit}`);
  return before === after ? before : `${before} → ${after}`;
}

function fitted(text, width) {
  const letters = Math.floor(width / LETTER);
  return text.length <= letters ? text : letters < 5 ? "" : `…${text.slice(1 - letters)}`;
}

function drawBars(svg, members, left, width, measure, y) {
  const slot = width / members.length, bar = Math.min(slot * 0.4, 44);
  members.forEach((node, place) => {
    const middle = left + slot * (place + 0.5), label = change(node, measure), group = add(svg, "g");
    add(group, "title", {}, `${texts[node.name]}: ${label}`);
    const tops = [["before", middle - bar], ["after", middle + 1]].map(([when, x]) => {
      const top = y(node[when][measure.place]);
      add(group, "rect", { class: when, x, y: top, width: bar - 1, height: FLOOR - top, rx: 2 });
      return top;
    });
    if (label.length * LETTER <= slot) {
      const tone = label.includes("→") ? "changed" : "";
      add(group, "text", { class: tone, x: middle, y: Math.min(...tops) - 5 }, label);
    }
    add(group, "text", { x: middle, y: FLOOR + 16 }, fitted(texts[node.name], slot));
  });
}

function drawCurves(svg, members, left, width, measure, y) {
  const steps = (when) => {
    const values = members.map((node) => node[when][measure.place] ?? 0).sort((a, b) => b - a);
    const x = (place) => (left + (width * place) / values.length).toFixed(1);
    const step = (value, place) => (value === values[place + 1] ? "" : `V${y(value).toFixed(1)}H${x(place + 1)}`);
    return `M${left} ${y(values[0])}${values.map(step).join("")}`;
  };
  add(svg, "path", { class: "before", d: `${steps("before")}V${FLOOR}H${left}Z` });
  add(svg, "path", { class: "after", d: steps("after") });
  add(svg, "text", { x: left + width / 2, y: FLOOR + 16 }, fitted(`${figure(members.length)} nodes`, width));
}

function drawPicture(measure) {
  const loads = nodes.flatMap((node) => [node.before, node.after]);
  const highest = loads.reduce((most, load) => Math.max(most, load[measure.place]), measure.unit ? 100 : 4);
  const ceiling = Math.ceil(highest / 4) * 4;
  const y = (value) => FLOOR - ((FLOOR - TOP) * value) / ceiling;
  byId("picture").replaceChildren();
  const description = `${measure.label} of each node, before and after`;
  const svg = add(byId("picture"), "svg", { viewBox: `0 0 ${WIDTH} ${FLOOR + 42}`, role: "img", "aria-label": description });
  const tick = measure.unit ? 25 * Math.ceil(ceiling / 200) : ceiling / 4;
  for (let value = 0; value <= ceiling; value += tick) {
    add(svg, "line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) });
    add(svg, "text", { class: "axis", x: LEFT - 6, y: y(value) + 4 }, `${value}${measure.unit}`);
  }
  const groups = zones.length <= ZONES ? zones : [["all zones", nodes]];
  const perNode = (WIDTH - LEFT - ZONE_GAP * groups.length) / nodes.length;
  let left = LEFT + ZONE_GAP / 2;
  for (const [zone, members] of groups) {
    const width = perNode * members.length;
    (nodes.length <= BARS ? drawBars : drawCurves)(svg, members, left, width, measure, y);
    add(svg, "text", { class: "zone", x: left + width / 2, y: FLOOR + 36 }, fitted(zone, width + ZONE_GAP));
    left += width + ZONE_GAP;
  }
}

if (nodes.length > 0) {
  byId("nodes").hidden = false;
  if (nodes.length > BARS) {
    byId("picture-note").textContent = "Each zone's nodes run from the fullest to the emptiest, so a flatter line is a more even load.";
  }
  choice(byId("measures"), measures, drawPicture);
}

// The searchable table. A row is a list of places in `texts`, and one page of rows exists at a time.

const PAGE = 25;
const textCells = (row, tr) => row.forEach((text) => add(tr, "td", {}, texts[text]));
const tables = [
  {
    label: "Pods",
    headings: ["when", "pod", "by", "from → to", "outcome", "why"],
    rows: data.events,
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
  { label: "Differences", headings: ["pod", "with it", "without"], rows: data.differences, draw: textCells },
  {
    label: "Nodes",
    headings: ["node", "zone", ...measures.map((measure) => measure.label)],
    rows: nodes.map((node) => Object.assign([node.name, node.zone], { node })),
    draw(row, tr) {
      textCells(row, tr);
      measures.forEach((measure) => add(tr, "td", {}, change(row.node, measure)));
    },
  },
].filter((table) => table.rows.length > 0);

const lowered = texts.map((text) => text.toLowerCase());
const view = { table: null, traced: null, matches: [], first: 0 };

function showPage(first) {
  const { table, matches } = view, body = byId("table").tBodies[0];
  const last = Math.min(first + PAGE, matches.length);
  view.first = first;
  body.replaceChildren();
  matches.slice(first, last).forEach((row) => table.draw(row, add(body, "tr")));
  byId("shown").textContent =
    last === 0 ? "Nothing matches." : `${figure(first + 1)} to ${figure(last)} of ${figure(matches.length)}`;
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === matches.length;
}

/** Keeps the rows that have each word of the search in one of their cells. */
function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const tests = words.map((word) => lowered.map((text) => text.includes(word)));
  const { table, traced } = view;
  view.matches = table.rows.filter(
    (row) => tests.every((has) => row.some((text) => has[text])) && (!traced || row.some((text) => traced.has(text))),
  );
  byId("tracing").hidden = !traced;
  showPage(0);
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
  byId("previous").addEventListener("click", () => showPage(view.first - PAGE));
  byId("next").addEventListener("click", () => showPage(view.first + PAGE));
  byId("tracing").querySelector("button").addEventListener("click", () => showTable(view.table));

  const inEvents = new Set(data.events.map(([, , original]) => original));
  document.querySelectorAll(".finding").forEach((finding, place) => {
    const button = finding.querySelector("button"), pods = data.findings[place];
    if (!pods.some((pod) => inEvents.has(pod))) return;
    button.hidden = false;
    button.addEventListener("click", () => {
      byId("search").value = "";
      pressTab(0);
      view.traced = new Set(pods);
      byId("tracing").firstChild.textContent = `Only the pods of “${finding.querySelector("strong").textContent}”`;
      search();
      byId("details").scrollIntoView();
    });
  });
}
