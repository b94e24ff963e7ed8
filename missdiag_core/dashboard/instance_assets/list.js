// The list of instances. Only the rows in sight exist, so its length does not matter. Text only becomes textContent.

const ROW_PIXELS = 58;
const SPARE_ROWS = 6;

export default function ({ parentElement, data, setTriggerValue }) {
  const root = parentElement.querySelector(".instances");
  if (!root?.isConnected) return;
  const list = (root.list ??= new List(root));
  const open = (list.open = (id) => setTriggerValue("open", id));
  list.show(data);
  // Streamlit may also call this for a call that a newer one has replaced.
  return () => list.open === open && list.destroy();
}

function add(parent, tag, className, text) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text ?? "" }));
}

class List {
  constructor(root) {
    this.root = root;
    root.replaceChildren();
    const head = add(root, "div", "head");
    this.summary = add(head, "b", "summary");
    this.order = add(head, "div", "order");
    this.window = Object.assign(add(root, "nav", "window"), { ariaLabel: "Questions", tabIndex: -1 });
    this.body = add(this.window, "div", "rows");
    const foot = add(root, "div", "foot");
    this.previous = Object.assign(add(foot, "button", "", "Previous"), { onclick: () => this.choose(this.current - 1) });
    this.place = add(foot, "span", "place");
    this.next = Object.assign(add(foot, "button", "", "Next"), { onclick: () => this.choose(this.current + 1) });
    this.drawn = new Map();
    this.window.onscroll = () => {
      sessionStorage.setItem("missdiag:list", JSON.stringify([this.data.digest, this.window.scrollTop]));
      this.draw();
    };
    this.window.onkeydown = (event) => this.step(event);
    this.follow = () => this.mark(this.positions.get(window.shownInstance) ?? -1);
    addEventListener("missdiag:instance", this.follow);
    this.stopFilling = fillScreen(root, 280, 820);
    this.resized = new ResizeObserver(() => this.draw());
    this.resized.observe(this.window);
  }

  // `data.rows` are [id, question, δ, kind, remark]. Those from `data.listed` on match the search, but not the list.
  show(data) {
    const same = this.data?.digest === data.digest;
    this.data = data;
    if (same) return;
    this.summary.textContent = data.summary;
    Object.assign(this.order, { textContent: data.order, title: data.averaged });
    this.positions = new Map(data.rows.map(([id], at) => [id, at]));
    this.drawn.clear();
    this.body.replaceChildren();
    this.body.style.height = `${this.top(data.rows.length)}px`;
    if (data.outside) add(this.body, "div", "divider", data.outside).style.top = `${data.listed * ROW_PIXELS}px`;
    const [digest, scrolled] = JSON.parse(sessionStorage.getItem("missdiag:list")) ?? [];
    this.window.scrollTop = digest === data.digest ? scrolled : 0;
    this.current = null;
    this.follow();
  }

  top(at) {
    return at * ROW_PIXELS + (this.data.outside && at >= this.data.listed ? 30 : 0);
  }

  choose(at) {
    this.mark(at);
    window.isLeavingInstance = true;
    this.open(this.data.rows[at][0]);
  }

  mark(at) {
    const { rows, listed } = this.data;
    if (at !== this.current && at >= 0) this.reveal(at);
    this.current = at;
    const inside = at >= 0 && at < listed;
    const place = `${(at + 1).toLocaleString("en")} of ${listed.toLocaleString("en")}`;
    this.place.textContent = inside ? place : rows.length ? "Not in this list" : "";
    this.previous.disabled = at <= 0;
    this.next.disabled = at + 1 >= rows.length;
    this.draw();
  }

  // A row that is in sight stays where it is.
  reveal(at) {
    const { scrollTop, clientHeight } = this.window;
    const top = this.top(at);
    if (top + ROW_PIXELS < scrollTop - ROW_PIXELS || top > scrollTop + clientHeight + ROW_PIXELS) {
      this.window.scrollTop = top - clientHeight / 3;
    } else if (top + ROW_PIXELS / 2 < scrollTop) this.window.scrollTop = top;
    else if (top + ROW_PIXELS / 2 > scrollTop + clientHeight) this.window.scrollTop = top + ROW_PIXELS - clientHeight;
  }

  // The arrow keys move through the rows, and Enter opens one.
  step(event) {
    const page = Math.floor(this.window.clientHeight / ROW_PIXELS);
    const by = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, Home: -Infinity, End: Infinity }[event.key];
    if (!by || !this.data.rows.length) return;
    event.preventDefault();
    const at = Math.max(0, Math.min(this.data.rows.length - 1, (event.target.at ?? this.current) + by));
    this.row(at).focus();
  }

  draw() {
    if (!this.data) return;
    const { scrollTop, clientHeight } = this.window;
    const first = Math.max(0, Math.floor(scrollTop / ROW_PIXELS) - SPARE_ROWS);
    const end = Math.min(this.data.rows.length, Math.ceil((scrollTop + clientHeight) / ROW_PIXELS) + SPARE_ROWS);
    // Tab stops at one row only, so that it can get past the list.
    const stop = Math.max(0, this.current);
    for (const [at, row] of this.drawn) {
      if ((at >= first && at < end) || at === stop || row === document.activeElement) continue;
      row.remove();
      this.drawn.delete(at);
    }
    for (let at = first; at < end; at++) this.row(at);
    if (this.data.rows.length) this.row(stop);
    for (const [at, row] of this.drawn) {
      row.tabIndex = at === stop ? 0 : -1;
      row.ariaCurrent = at === this.current ? "true" : null;
      const address = new URL(location.href);
      address.searchParams.set("instance", this.data.rows[at][0]);
      for (const key of this.data.left_behind) address.searchParams.delete(key);
      row.href = address;
    }
  }

  row(at) {
    if (this.drawn.has(at)) return this.drawn.get(at);
    const [id, question, delta, kind, remark] = this.data.rows[at];
    const row = Object.assign(document.createElement("a"), { at, className: "row", tabIndex: -1, title: `${question}\n${id}` });
    row.style.cssText = `top: ${this.top(at)}px; height: ${ROW_PIXELS}px`;
    add(add(row, "span", "question"), "bdi", "", question);
    add(row, "span", `delta ${kind}`, delta);
    add(row, "span", "remark", remark);
    row.onclick = (event) => {
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      this.choose(at);
    };
    this.body.insertBefore(row, [...this.body.children].find((other) => other.at > at) ?? null);
    this.drawn.set(at, row);
    return row;
  }

  destroy() {
    removeEventListener("missdiag:instance", this.follow);
    this.stopFilling();
    this.resized.disconnect();
    this.root.list = null;
  }
}
