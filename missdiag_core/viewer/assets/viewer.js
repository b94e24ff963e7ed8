// Lays out and draws the panels that viewer.py describes. Names only ever become canvas text or textContent.

const GUTTER = 8;
// Below this scale, panels stack in one column.
const SMALLEST_SCALE = 0.7;
// The viewer with `leads` lays a graph out for its own panel. Those with `follows` borrow that, and zoom with it.
const shared = { key: null, graph: null, followers: new Set() };

// Draws into `root`, in place of what it held. `root.viewer` is then the Viewer. Besides `leads` and `follows`, `data`
// may be `compact` (one low row, with no buttons) or `switchable` (a button enlarges each panel, and it can be printed).
// With `onEdit`, or with `stored` in `data`, the edges of its one panel can be cut and restored: see editor.js.
function drawViewer(root, data, onEdit) {
  root.onEdit = onEdit;
  const described = JSON.stringify([data, getComputedStyle(root).color]);
  if (root.viewer?.described === described) return;
  root.viewer?.destroy();
  root.viewer = Object.assign(new Viewer(root, data), { described });
}

class Viewer {
  constructor(root, data) {
    Object.assign(this, { root, data, panels: [], enlarged: null });
    // The report is always light. In the dashboard, the viewer follows the page around it.
    this.theme = getComputedStyle(root).color.match(/[\d.]+/)[0] > 128 ? THEMES.dark : THEMES.light;
    this.labels = data.panels.length ? measured(data) : { boxes: [], links: [], area: 0 };
    this.key = JSON.stringify(this.labels);
    if (data.follows) shared.followers.add(this);
    this.resized = new ResizeObserver(() => {
      if (Math.abs(root.clientWidth - this.width) > 24 && !matchMedia("print").matches) requestAnimationFrame(() => this.draw());
    });
    this.resized.observe(root);
    this.sharpen = () => this.copyStills(2);
    if (data.stored) root.onEdit = storedEdits(this);
    if (data.switchable) addEventListener("beforeprint", this.sharpen);
    this.draw();
  }

  columnWidth(columns) {
    return (this.width - GUTTER * (columns - 1)) / columns - 2;
  }

  // The graph and the number of columns that suit the width.
  plan() {
    const { data, labels, width } = this;
    if (data.compact) {
      const columns = width >= 640 ? data.panels.length : 2;
      return [new Graph(labels, { w: this.columnWidth(columns), h: 150 }), columns];
    }
    if (data.leads) {
      // By the window and not by the room that is left, so that a line more above it moves no node.
      const shape = { w: width, h: Math.max(300, Math.min(600, innerHeight - 400)) };
      const key = this.key + Math.round(shape.w / 60) + Math.round(shape.h / 60);
      if (shared.key !== key) {
        Object.assign(shared, { key, labels: this.key, graph: new Graph(labels, shape) });
        shared.followers.forEach((follower) => follower.draw());
      }
      return [shared.graph, 1];
    }
    const pairs = data.panels.length > 1 && width >= 600;
    if (data.follows) {
      const graph = shared.labels === this.key ? shared.graph : null;
      return [graph, pairs && graph && this.columnWidth(2) / graph.bounds.w >= SMALLEST_SCALE ? 2 : 1];
    }
    // Side by side only where the labels cover about half of a square panel at most: paper shrinks them further.
    const columns = pairs && labels.area < 0.55 * this.columnWidth(2) ** 2 ? 2 : 1;
    // A narrow panel grows downwards, so that its text need not shrink.
    const w = this.columnWidth(columns);
    const [lowest, highest] = [Math.min(0.6 * w, 300), width < 600 ? 620 : 0.8 * w];
    return [new Graph(labels, { w, h: Math.max(lowest, Math.min(highest, (2.4 * labels.area) / w)) }), columns];
  }

  draw(planned) {
    const { root, data, theme } = this;
    if (this.destroyed) return;
    this.width = root.clientWidth;
    const [graph, columns] = planned ?? (this.width ? this.plan() : []);
    if (!graph) return;
    this.planned = [graph, columns];
    this.clear();
    root.classList.toggle("editable", Boolean(root.onEdit));
    root.classList.toggle("leads", Boolean(data.leads));
    root.classList.toggle("compact", Boolean(data.compact));
    if (data.stored) drawWaysBack(this);
    else if (data.switchable) this.drawSwitch();
    const shown = this.enlarged ? [this.enlarged] : data.panels;
    const across = shown.length === 1 ? 1 : columns;
    const grid = add(root, "div", "panels");
    grid.style.setProperty("--columns", across);
    const scale = Math.min(across > 1 ? 1.1 : LARGEST_SCALE, this.columnWidth(across) / graph.bounds.w);
    grid.style.setProperty("--height", `${Math.ceil(Math.max(90, Math.min(720, scale * graph.bounds.h)))}px`);
    const canvases = shown.map((panel) => this.drawFrame(grid, panel, graph));
    const legend = add(root, "div", "legend");
    for (const [meaning, css] of legendOf(data, theme)) {
      const entry = add(legend, "span", "");
      if (css) add(entry, "i", "").style.cssText = css;
      entry.append(meaning);
    }
    if (data.note) add(data.compact ? legend : root, "p", "note", data.note);
    this.panels = shown.map((panel, at) => new Panel(canvases[at], graph, panel, theme));
    if (root.onEdit) makeEditable(root, this.panels[0], shown[0]);
    if (data.switchable) this.copyStills(1);
  }

  drawSwitch() {
    const buttons = add(this.root, "div", "switch");
    [null, ...this.data.panels].forEach((choice, at) => {
      const button = add(buttons, "button", "", choice ? choice.title : "All");
      button.setAttribute("aria-pressed", choice === this.enlarged);
      button.onclick = () => {
        this.enlarged = choice;
        this.draw(this.planned);
        this.root.querySelector(".switch").children[at].focus();
      };
    });
  }

  drawFrame(grid, panel, graph) {
    const box = add(grid, "div", panel.feasible ? "panel" : "panel infeasible");
    box.style.setProperty("--operator", panel.colour);
    const heading = add(box, "div", "heading");
    if (!this.data.compact) {
      const zoom = add(heading, "div", "zoom");
      const buttons = [
        ["+", "Zoom in", () => graph.zoomBy(1.4)],
        ["−", "Zoom out", () => graph.zoomBy(1 / 1.4)],
        ["Fit", "Show the whole graph", () => graph.showAll()],
      ];
      for (const [text, ariaLabel, onclick] of buttons) {
        const title = `${ariaLabel}. Ctrl and the wheel zoom too; drag to move.`;
        Object.assign(add(zoom, "button", "", text), { ariaLabel, onclick, title });
      }
    }
    add(heading, "b", "", panel.title);
    add(heading, "span", "summary", panel.summary);
    if (this.data.hint) add(heading, "span", "hint", ` ${this.data.hint}`);
    if (panel.said) add(heading, "div", "reply", panel.said);
    const canvas = Object.assign(add(box, "div", "canvas"), { role: this.root.onEdit ? "group" : "img", ariaLabel: `The graph: ${panel.title}. ${panel.summary}` });
    if (this.data.switchable) add(add(box, "div", "still"), "canvas", "");
    return canvas;
  }

  copyStills(sharpness) {
    this.root.querySelectorAll(".still canvas").forEach((still, at) => this.panels[at].copyTo(still, sharpness));
  }

  clear() {
    const focused = this.root.contains(document.activeElement) && document.activeElement.edge;
    if (this.panels.length) this.root.refocus = Number.isInteger(focused) ? focused : null;
    this.panels.forEach((panel) => panel.destroy());
    this.panels = [];
    this.root.replaceChildren();
  }

  destroy() {
    this.destroyed = true;
    shared.followers.delete(this);
    this.resized.disconnect();
    removeEventListener("beforeprint", this.sharpen);
    this.clear();
    this.root.viewer = null;
  }
}
