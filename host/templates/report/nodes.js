// The picture of the nodes.

const nodes = (data.nodes ?? []).map(([name, zone, before, after]) => ({ name, zone, before, after }));
const zones = [...Map.groupBy(nodes, (node) => texts[node.zone])].sort(([a], [b]) => a.localeCompare(b));
const measures = ["cpu requested", "memory requested", "pods", "cpu used", "memory used"]
  .map((label, place) => ({ label, place, unit: label === "pods" ? "" : "%" }))
  .filter(({ place }) => nodes.some((node) => node.before[place] !== null));

const LEFT = 44, TOP = 18, FLOOR = 200, ZONE_GAP = 18, LETTER = 7;
/** With less room than this for each node, a zone is drawn as a curve and not as bars. */
const BAR_ROOM = 20;
/** With less than this for each zone, all are drawn as one. */
const ZONE_ROOM = 80;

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
  const whole = Math.max(byId("picture").clientWidth - 24, 200), hasBars = nodes.length * BAR_ROOM <= whole - LEFT;
  byId("picture-note").hidden = hasBars;
  const description = `${measure.label} of each node, before and after`;
  const svg = add(byId("picture"), "svg", { viewBox: `0 0 ${whole} ${FLOOR + 42}`, role: "img", "aria-label": description });
  const tick = measure.unit ? 25 * Math.ceil(ceiling / 200) : ceiling / 4;
  for (let value = 0; value <= ceiling; value += tick) {
    add(svg, "line", { x1: LEFT, x2: whole, y1: y(value), y2: y(value) });
    add(svg, "text", { class: "axis", x: LEFT - 6, y: y(value) + 4 }, `${value}${measure.unit}`);
  }
  const groups = zones.length * ZONE_ROOM <= whole ? zones : [["all zones", nodes]];
  const perNode = (whole - LEFT - ZONE_GAP * groups.length) / nodes.length;
  let left = LEFT + ZONE_GAP / 2;
  for (const [zone, members] of groups) {
    const width = perNode * members.length;
    (hasBars ? drawBars : drawCurves)(svg, members, left, width, measure, y);
    add(svg, "text", { class: "zone", x: left + width / 2, y: FLOOR + 36 }, fitted(zone, width + ZONE_GAP));
    left += width + ZONE_GAP;
  }
}

if (nodes.length > 0) {
  byId("nodes").hidden = false;
  let chosen;
  choice(byId("measures"), measures, (measure) => drawPicture((chosen = measure)));
  addEventListener("resize", () => drawPicture(chosen));
}

