// Draws a laid-out model as SVG, and pans and zooms it.

function svgElement(parent, tag, attributes, text) {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

// Exporters' names differ at their ends.
function shortened(text, length) {
  return text.length > length ? `\u2026${text.slice(1 - length)}` : text;
}

function linkPath({ from, to, via }) {
  let path = `M${from.x},${from.y + from.height}V${from.rowBottom}`;
  let last = from;
  for (const cell of [...via, to]) {
    const middle = (last.rowBottom + cell.y) / 2;
    path += `C${last.x},${middle} ${cell.x},${middle} ${cell.x},${cell.y}`;
    if (cell !== to) path += `V${cell.rowBottom}`;
    last = cell;
  }
  return path;
}

function drawMembers(group, item) {
  item.members.slice(0, MOST_MEMBERS_SHOWN).forEach((member, i) => {
    const hidden = i === MOST_MEMBERS_SHOWN - 1 ? item.members.length - i : 0;
    const y = 4 + i * LINE_HEIGHT;
    if (item.node.body) {
      svgElement(group, "rect", { class: "member", x: 8 - item.width / 2, y, width: item.width - 16, height: 19, rx: 4 });
    }
    svgElement(group, "text", { y: y + 14 }, hidden > 1 ? `${hidden} more` : member.op);
  });
}

function drawItem(layer, item, model) {
  const { width, height, node } = item;
  const group = svgElement(layer, "g", { class: "node", transform: `translate(${item.x},${item.y})` });
  group.classList.toggle("gpu", node?.placement === "gpu");
  group.classList.toggle("cpu", node?.placement === "cpu");
  svgElement(group, "rect", { class: "box", x: -width / 2, width, height, rx: node ? 7 : height / 2 });
  drawMembers(group, item);
  const label = (node?.placement === "cpu" ? "CPU \u00b7 " : "") + shortened(item.label, node ? 26 : 20);
  svgElement(group, "text", { class: node ? "quiet" : "", y: height - 23 }, label);
  svgElement(group, "text", { class: "quiet", y: height - 9 }, shortened(item.type ?? "", 32));
  if (node?.microseconds > 0) {
    const share = node.microseconds / model.longestTime;
    svgElement(group, "rect", { class: "time", x: 6 - width / 2, y: height - 5, width: share * (width - 12), height: 3 });
  }
  return group;
}

function drawModel(scene, model, onSelect) {
  const layer = svgElement(scene, "g", {});
  for (const link of model.links) link.element = svgElement(layer, "path", { class: "edge", d: linkPath(link) });
  for (const item of model.items) {
    item.element = drawItem(layer, item, model);
    item.element.addEventListener("click", () => onSelect(item));
  }
  return layer;
}

class Camera {
  constructor(canvas, scene) {
    Object.assign(this, { canvas, scene, x: 0, y: 0, scale: 1 });
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointermove", (event) => this.onPointerMove(event));
    canvas.addEventListener("pointerdown", (event) => { this.grip = this.toScene(event); });
    window.addEventListener("pointerup", () => { this.grip = null; });
  }

  toScene(event) {
    const box = this.canvas.getBoundingClientRect();
    return { x: (event.clientX - box.left - this.x) / this.scale, y: (event.clientY - box.top - this.y) / this.scale };
  }

  moveTo(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x},${y}) scale(${scale})`);
    this.scene.classList.toggle("far", scale < 0.3);
  }

  centreOn(point, scale = this.scale) {
    this.moveTo(this.canvas.clientWidth / 2 - point.x * scale, this.canvas.clientHeight / 2 - point.y * scale, scale);
  }

  fit({ left, right, height }) {
    const scale = Math.min(this.canvas.clientWidth / (right - left), this.canvas.clientHeight / height, 1) * 0.95;
    this.centreOn({ x: (left + right) / 2, y: height / 2 }, scale);
  }

  // The point of the scene at `fixed`, or else at the centre, stays where it is.
  zoom(factor, fixed) {
    const point = fixed ?? {
      x: (this.canvas.clientWidth / 2 - this.x) / this.scale,
      y: (this.canvas.clientHeight / 2 - this.y) / this.scale,
    };
    const scale = Math.min(Math.max(this.scale * factor, 0.0005), 4);
    this.moveTo(this.x + point.x * (this.scale - scale), this.y + point.y * (this.scale - scale), scale);
  }

  onWheel(event) {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    if (event.shiftKey) this.moveTo(this.x, this.y - (pixels || event.deltaX));
    else this.zoom(Math.exp(-pixels * 0.002), this.toScene(event));
  }

  onPointerMove(event) {
    if (!this.grip) return;
    const point = this.toScene(event);
    const [dx, dy] = [(point.x - this.grip.x) * this.scale, (point.y - this.grip.y) * this.scale];
    // Capturing the pointer only once it really moves leaves a click to the node under it.
    if (!this.canvas.hasPointerCapture(event.pointerId) && Math.hypot(dx, dy) < 4) return;
    this.canvas.setPointerCapture(event.pointerId);
    this.moveTo(this.x + dx, this.y + dy);
  }
}
