// Each workload's ready replicas over time, with the steps and rounds marked.

const replicas = (data.replicas ?? []).map(([name, wanted, atStart, changes]) => ({ name, wanted, atStart, changes }));
const CHARTS = 6;
const CHART = { width: 320, left: 34, right: 312, top: 18, floor: 78 };
/** Marks closer than this to the one before get no label. */
const LABEL_ROOM = 16;

function duration(seconds) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.round(seconds / size)} ${unit}`;
}

function drawReplicas(parent, { name, wanted, atStart, changes }, end) {
  const counts = changes.map(([, ready]) => ready).concat(atStart);
  const [lowest, highest] = [Math.min, Math.max].map((pick) => counts.reduce((a, b) => pick(a, b)));
  const most = Math.max(highest, wanted, 1);
  const x = (seconds) => (CHART.left + ((CHART.right - CHART.left) * seconds) / end).toFixed(1);
  const y = (ready) => (CHART.floor - ((CHART.floor - CHART.top) * ready) / most).toFixed(1);
  const chart = add(parent, "figure");
  add(chart, "figcaption", {}, texts[name]);
  const summary = `${atStart} ready at the start, ${lowest} at the lowest, and ${changes.at(-1)[1]} of ${wanted} at the end`;
  const svg = add(chart, "svg", { viewBox: `0 0 ${CHART.width} ${CHART.floor + 18}`, role: "img", "aria-label": summary });
  for (const ready of [0, most]) {
    add(svg, "line", { x1: CHART.left, x2: CHART.right, y1: y(ready), y2: y(ready) });
    add(svg, "text", { class: "axis", x: CHART.left - 5, y: +y(ready) + 4 }, figure(ready));
  }
  // One path holds all marks, of which a scenario may have thousands.
  const places = [...new Set(data.marks.map(([seconds]) => x(seconds)))];
  add(svg, "path", { class: "marks", d: places.map((place) => `M${place} ${CHART.top - 4}V${CHART.floor}`).join("") });
  let labelled = -Infinity;
  for (const [seconds, label, title] of data.marks) {
    if (x(seconds) - labelled < LABEL_ROOM) continue;
    labelled = x(seconds);
    add(add(svg, "text", { class: "mark", x: labelled, y: CHART.top - 7 }, label), "title", {}, texts[title]);
  }
  const course = changes.map(([seconds, ready]) => `H${x(seconds)}V${y(ready)}`).join("");
  add(svg, "path", { class: lowest === 0 && atStart > 0 ? "ready fail" : "ready after", d: `M${CHART.left - 3} ${y(atStart)}${course}H${CHART.right}` });
  add(svg, "text", { x: CHART.left, y: CHART.floor + 15 }, "0");
  add(svg, "text", { class: "axis", x: CHART.right, y: CHART.floor + 15 }, duration(end));
}

if (replicas.length > 0) {
  byId("replicas").hidden = false;
  data.marks.sort(([a], [b]) => a - b);
  const end = Math.max(data.seconds, 1);
  const show = pager(byId("replicas").querySelector(".pager"), CHARTS, (page) => {
    byId("charts").replaceChildren();
    page.forEach((workload) => drawReplicas(byId("charts"), workload, end));
  });
  const box = byId("workload-search");
  box.addEventListener("input", () => {
    show(replicas.filter(({ name }) => wordsIn(box).every((word) => texts[name].toLowerCase().includes(word))));
  });
  show(replicas);
}

