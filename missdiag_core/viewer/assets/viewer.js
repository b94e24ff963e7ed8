// Lays out and draws the panels that drawing.py describes. Names only ever become canvas text or textContent.

const GUTTER = 8;
// Below this scale, panels stack in one column.
const PAIRED_SCALE = 0.75;
// With its text, a question in the report then takes less than half a page.
const PRINTED_HEIGHT = 300;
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
    Object.assign(this, { root, data, panels: [], enlarged: data.panels.find(({ operator }) => operator === data.opened) ?? null });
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
      return [new Graph(labels, { w: this.columnWidth(columns), h: 150, fixed: true }), columns];
    }
    if (data.leads) {
      // By the window and not by the room that is left, so that a line more above it moves no node.
      const shape = { w: this.columnWidth(1), h: Math.max(260, Math.min(560, innerHeight - 460)) };
      const key = this.key + Math.round(shape.w / 60) + Math.round(shape.h / 60);
      if (shared.key !== key) {
        Object.assign(shared, { key, labels: this.key, graph: new Graph(labels, shape) });
        shared.followers.forEach((follower) => follower.draw());
      }
      return [shared.graph, 1];
    }
    const borrowed = shared.labels === this.key ? shared.graph : null;
    const graph = data.follows ? borrowed : new Graph(labels, { w: this.columnWidth(1), h: PRINTED_HEIGHT });
    return [graph, graph && width >= 600 && this.columnWidth(2) / graph.bounds.w >= PAIRED_SCALE ? 2 : 1];
  }

  draw(planned) {
    const { root, data, theme } = this;
    if (this.destroyed) return;
    // What is folded away is laid out when it is opened.
    this.width = root.closest("details:not([open])") ? 0 : root.clientWidth;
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
    // The first graph also takes whatever room the page has left for it.
    const scale = data.leads ? LEGIBLE_SCALE : Math.max(LEGIBLE_SCALE, Math.min(1.1, 400 / graph.bounds.h));
    grid.style.setProperty("--height", `${Math.max(90, graph.heightAt(scale, this.columnWidth(across)))}px`);
    const canvases = shown.map((panel) => this.drawFrame(grid, panel, graph));
    const legend = add(root, "div", "legend");
    for (const [meaning, css] of legendOf({ ...data, panels: shown }, theme)) {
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
