// Places items in rows, top to bottom. Each item gets x (its centre), y, width and height, and each link
// the points that it passes through. The items are in dependency order.

const NODE_WIDTH = 200;
const LINE_HEIGHT = 22;
const CAPTION_HEIGHT = 36;
const ROW_GAP = 26;
const COLUMN_GAP = 20;
const MOST_MEMBERS_SHOWN = 8;
// A link keeps a lane free in each row that it crosses. Past this many in all, links run straight.
const LANE_BUDGET = 100000;

// As low as its readers allow, so that a constant's arithmetic sits beside its use.
function assignRows(items) {
  for (const item of items) item.row = item.parents.reduce((row, parent) => Math.max(row, parent.row + 1), 0);
  for (const item of [...items].reverse()) {
    if (item.children.length > 0 && item.parents.length <= item.children.length) {
      item.row = item.children.reduce((row, child) => Math.min(row, child.row - 1), Infinity);
    }
  }
}

// Rows of cells: the items, and lanes. The links that leave one item share their lanes.
function buildRows(model) {
  const rows = [];
  const place = (cell) => {
    (rows[cell.row] ??= []).push(cell);
    return Object.assign(cell, { above: [], below: [] });
  };
  const connect = (upper, lower) => {
    upper.below.push(lower);
    lower.above.push(upper);
  };
  for (const item of model.items) {
    const lines = Math.min(item.members.length, MOST_MEMBERS_SHOWN);
    const height = lines * LINE_HEIGHT + CAPTION_HEIGHT + (item.node ? 2 : 6);
    place(Object.assign(item, { width: NODE_WIDTH, height, lanes: [] }));
  }
  let budget = LANE_BUDGET;
  for (const link of model.links) {
    const { from, to } = link;
    const crossed = to.row - from.row - 1;
    link.via = [];
    if (crossed > budget) continue;
    budget -= crossed;
    while (from.lanes.length < crossed) {
      const lane = place({ row: from.row + 1 + from.lanes.length, width: 0, height: 0 });
      connect(from.lanes.at(-1) ?? from, lane);
      from.lanes.push(lane);
    }
    link.via = from.lanes.slice(0, crossed);
    connect(link.via.at(-1) ?? from, to);
  }
  return rows.filter(Boolean);
}

// Moves a row's cells as near to their neighbours as they can get without overlapping. Runs of cells that
// would collide are pooled and move together, which minimizes the weighted squared distance.
function settleRow(row, side) {
  for (const cell of row) {
    const near = cell[side];
    const pull = (other) => (other.width > 0 ? 20 : 1);  // chains of nodes stay straight, and lanes bend
    const total = near.reduce((sum, other) => sum + pull(other), 0);
    cell.goal = total > 0 ? near.reduce((sum, other) => sum + other.x * pull(other), 0) / total : cell.x ?? 0;
    cell.weight = near.length > 0 ? pull(cell) : 0.1;
  }
  row.sort((a, b) => a.goal - b.goal);
  const pools = [];
  let edge = 0;
  for (const cell of row) {
    cell.offset = edge + cell.width / 2;
    edge += cell.width + COLUMN_GAP;
    let pool = { count: 1, weight: cell.weight, shift: cell.goal - cell.offset };
    while (pools.length > 0 && pools.at(-1).shift > pool.shift) {
      const left = pools.pop();
      const weight = left.weight + pool.weight;
      const shift = (left.shift * left.weight + pool.shift * pool.weight) / weight;
      pool = { count: left.count + pool.count, weight, shift };
    }
    pools.push(pool);
  }
  pools.flatMap((pool) => Array(pool.count).fill(pool.shift)).forEach((shift, i) => {
    row[i].x = row[i].offset + shift;
  });
}

// Returns the bounds of the drawing.
function layOut(model) {
  assignRows(model.items);
  const rows = buildRows(model);
  for (let sweep = 0; sweep < 3; sweep++) {
    if (sweep > 0) for (const row of [...rows].reverse()) settleRow(row, "below");
    for (const row of rows) settleRow(row, "above");
  }
  const bounds = { left: Infinity, right: -Infinity, height: 0 };
  for (const row of rows) {
    const height = row.reduce((most, cell) => Math.max(most, cell.height), 0);
    for (const cell of row) {
      cell.y = bounds.height;
      cell.rowBottom = cell.y + height;
      bounds.left = Math.min(bounds.left, cell.x - cell.width / 2);
      bounds.right = Math.max(bounds.right, cell.x + cell.width / 2);
    }
    bounds.height += height + ROW_GAP;
  }
  return bounds;
}
