// Fills the side panel. `go(item)` shows an item of either graph.

const MOST_ROWS = 40;

function htmlElement(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function itemLink(item, go, text = item.label) {
  const button = htmlElement("button", text);
  button.addEventListener("click", () => go(item));
  return button;
}

function section(title, rows) {
  if (rows.length === 0) return [];
  const shown = rows.length > MOST_ROWS ? [...rows.slice(0, MOST_ROWS), [`and ${rows.length - MOST_ROWS} more`]] : rows;
  const cells = (row) => row.map((cell) => htmlElement("td", cell ?? ""));
  return [htmlElement("h3", title), htmlElement("table", ...shown.map((row) => htmlElement("tr", ...cells(row))))];
}

function timeText(microseconds, model) {
  const share = model.totalTime > 0 ? ` (${(100 * microseconds / model.totalTime).toFixed(1)}%)` : "";
  return `${microseconds.toFixed(1)} \u00b5s${share}`;
}

function opsText(item) {
  return item.node ? item.members.map((member) => member.op).join(" + ") : item.kind;
}

function attrsText(node) {
  return Object.entries(node.attrs ?? {}).map(([key, value]) => `${key}=${JSON.stringify(value)}`).join(" ");
}

function summaryPanel(model, go) {
  const placed = (placement) => model.nodes.filter((item) => item.node.placement === placement);
  const counts = [
    ["Nodes", model.nodes.length],
    ["Fused groups", model.nodes.filter((item) => item.node.body).length],
    ["On the GPU (blue)", placed("gpu").length],
    ["On the CPU (orange)", placed("cpu").length],
  ].filter(([, count]) => count > 0);
  if (model.totalTime > 0) counts.push(["Kernel time (red bars)", `${model.totalTime.toFixed(1)} \u00b5s`]);
  const slowest = model.nodes.filter((item) => item.node.microseconds > 0)
    .sort((a, b) => b.node.microseconds - a.node.microseconds).slice(0, 10);
  return [
    ...section("Summary", counts),
    ...section("On the CPU", placed("cpu").map((item) => [itemLink(item, go), opsText(item)])),
    ...section("Slowest", slowest.map((item) => [itemLink(item, go), timeText(item.node.microseconds, model)])),
    ...section("Controls", [
      ["Details of a node", "click it"], ["Pan", "drag, or shift + wheel"], ["Zoom", "wheel"],
      ["Next match", "Enter"], ["This summary", "Escape"],
    ]),
  ];
}

function itemPanel(item, model, other, go) {
  const node = item.node ?? {};
  const valueRow = (name, producer) => {
    const data = model.constants.get(name)?.data;
    const text = data ? `${name} = ${data.join(", ")}` : name;
    return [producer ? itemLink(producer, go, name) : text, model.types.get(name)];
  };
  const facts = [
    ["Runs on", node.placement?.toUpperCase()],
    ["Kernel", node.kernel],
    ["Time", node.microseconds === undefined ? "" : timeText(node.microseconds, model)],
    ["Precision", node.precision],
  ].filter(([, value]) => value);
  const related = (items) => items.map((each) => [itemLink(each, go), opsText(each)]);
  return [
    htmlElement("h2", item.label),
    htmlElement("p", opsText(item)),
    ...section("Plan", facts),
    ...section("Why", node.reason ? node.reason.split("\n").map((line) => [line]) : []),
    ...section("Inputs", item.inputs.filter(Boolean).map((name) => valueRow(name, model.producers.get(name)))),
    ...section("Outputs", item.outputs.filter(Boolean).map((name) => valueRow(name))),
    ...section("Attributes", item.members.filter((member) => member.attrs).map((member) => [member.op, attrsText(member)])),
    ...section("Read by", related(item.children)),
    ...section(other.stage === "before" ? "Came from" : "Became", related(counterparts(item, other))),
    ...(node.glsl ? [htmlElement("h3", "GLSL"), htmlElement("pre", node.glsl)] : []),
  ];
}
