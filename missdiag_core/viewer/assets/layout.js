// Where nodes and edge labels go. It runs in the browser, since only there can text be measured in the reader's fonts.
// A box is { x, y, w, h }, by its centre. An edge is two lines: from its head to its label, and on to its tail.

// Costs, in square pixels of two boxes' overlap.
const COST = { touching: 900, crossing: 330, lineUnderBox: 420, bend: 90, bendPerPixel: 3, offCentre: 600, length: 0.004 };
// The room between boxes. An edge's label leaves more beside its own ends, for the line and the arrow.
const GAP = { any: 7, head: 9, tail: 17, loop: 22 };

// `nodes` are boxes that start between 0 and 1; `links` are { from, to, w, h }. No two of the returned boxes overlap.
// They keep inside `frame` if there is room, and the same input always gives the same places.
function arrange(nodes, links, frame) {
  const size = nodes.length + links.length;
  const attempts = Array.from({ length: size <= 32 ? 3 : 1 }, (_, seed) => {
    const layout = new Layout(nodes, links, frame, seed);
    layout.improve(Math.max(12, Math.min(26, Math.round(1800 / size))));
    return { layout, cost: layout.boxes.reduce((sum, box) => sum + layout.cost([box], Infinity), 0) };
  });
  const { layout } = attempts.sort((first, second) => first.cost - second.cost)[0];
  layout.separate();
  return { nodes: layout.nodes, tags: layout.tags };
}

class Layout {
  constructor(nodes, links, frame, seed) {
    this.frame = frame;
    this.state = 12345 + 7919 * seed;
    this.nodes = nodes.map(({ x, y, w, h }) => {
      // The starting places have their long side level.
      const [across, down] = frame.h > frame.w ? [y, x] : [x, y];
      return { w, h, x: (across - 0.5) * (frame.w - w), y: (down - 0.5) * (frame.h - h), tags: [] };
    });
    this.tags = links.map(({ from, to, w, h }) => ({ w, h, head: this.nodes[from], tail: this.nodes[to], along: 0.5, aside: 0 }));
    this.boxes = [...this.nodes, ...this.tags];
    for (const tag of this.tags) {
      new Set([tag.head, tag.tail]).forEach((node) => node.tags.push(tag));
      tag.lines = [tag.head, tag.tail].map((node) => ({ node, tag }));
    }
    this.lines = this.tags.flatMap((tag) => tag.lines);
    for (const tag of this.tags) {
      const alongside = tag.head.tags.filter((other) => sameEnds(tag, other));
      const [place, way] = [alongside.indexOf(tag), tag.head === alongside[0].head ? 1 : -1];
      if (tag.head === tag.tail) Object.assign(tag, { along: place / alongside.length - 0.25, aside: 75 });
      else tag.aside = way * 36 * (place - (alongside.length - 1) / 2);
      follow(tag);
    }
  }

  // Between -1 and 1.
  random() {
    this.state = (this.state * 48271) % 2147483647;
    return this.state / 1073741823.5 - 1;
  }

  // Each box in turn moves to the best of a few random places, which come ever nearer.
  improve(passes) {
    for (let pass = 0; pass < passes; pass++) {
      const stride = 0.45 * 0.03 ** (pass / (passes - 1));
      for (const node of this.nodes) {
        const tries = Array.from({ length: node.tags.length > 8 ? 6 : 20 }, (_, number) => {
          const reach = node.tags.length < 3 && number < 4 ? 1 : stride;
          return {
            x: within(node.x + this.random() * reach * this.frame.w, (this.frame.w - node.w) / 2),
            y: within(node.y + this.random() * reach * this.frame.h, (this.frame.h - node.h) / 2),
          };
        });
        this.keepBest(node, [node, ...node.tags], tries);
      }
      for (const tag of this.tags) this.keepBest(tag, [tag], this.placesFor(tag, stride));
    }
  }

  placesFor(tag, stride) {
    const loop = tag.head === tag.tail;
    const straight = loop ? [] : [0.5, 0.4, 0.6, 0.3, 0.7].map((along) => ({ along, aside: 0 }));
    // A label bends its edge only once the nodes have had their chance to make room.
    if (!loop && !tag.aside && stride > 0.1) return straight;
    const bent = Array.from({ length: 8 }, () => ({
      along: loop ? tag.along + this.random() * 0.5 : 0.5 + within(tag.along - 0.5 + this.random() * 0.15, 0.28),
      aside: tag.aside + this.random() * 30,
    }));
    return [...straight, ...bent];
  }

  keepBest(box, moving, tries) {
    const move = (place) => {
      Object.assign(box, place);
      for (const each of moving) if (each.head) follow(each);
    };
    let best = box.head ? { along: box.along, aside: box.aside } : { x: box.x, y: box.y };
    let least = this.cost(moving, Infinity);
    for (const place of tries) {
      move(place);
      const cost = this.cost(moving, least);
      if (cost < least) [best, least] = [place, cost];
    }
    move(best);
  }

  // The part of the cost that depends on the `moving` boxes. It stops counting at `enough`.
  cost(moving, enough) {
    let sum = 0;
    for (const box of moving) {
      sum += 60 * Math.max(0, Math.abs(box.x) - (this.frame.w - box.w) / 2, Math.abs(box.y) - (this.frame.h - box.h) / 2);
      for (const other of this.boxes) {
        const area = other === box ? 0 : overlap(box, other, gapBetween(box, other));
        if (area) sum += area + COST.touching;
      }
      if (sum >= enough) return sum;
      for (const line of this.lines) if (runsUnder(line, box)) sum += COST.lineUnderBox;
      if (box.head) sum += this.edgeCost(box);
    }
    return sum;
  }

  edgeCost(tag) {
    const { head, tail, along, aside } = tag;
    let sum = COST.length * ((head.x - tail.x) ** 2 + (head.y - tail.y) ** 2 + aside ** 2);
    if (head !== tail) sum += COST.offCentre * (along - 0.5) ** 2 + (aside && COST.bend + COST.bendPerPixel * Math.abs(aside));
    for (const line of tag.lines) {
      for (const box of this.boxes) if (runsUnder(line, box)) sum += COST.lineUnderBox;
      for (const other of this.lines) if (separates(line, other) && separates(other, line)) sum += COST.crossing;
    }
    return sum;
  }

  // The guarantee: a box that still covers another goes to the nearest free place, outside the frame if need be.
  separate() {
    this.boxes.forEach((box, index) => {
      const { x, y } = box;
      const covers = (others) => others.some((other) => other !== box && overlap(box, other, 3));
      if (!covers(this.boxes.slice(0, index))) return;
      for (let step = 1; covers(this.boxes); step++) {
        const radius = 3 * Math.sqrt(step);
        Object.assign(box, { x: x + radius * Math.cos(2.4 * step), y: y + radius * Math.sin(2.4 * step) });
      }
    });
  }
}

// A label lies `along` its edge and `aside` of it. For a loop, those are a share of a full turn and a distance.
function follow(tag) {
  const { head, tail, along, aside } = tag;
  if (head === tail) {
    tag.x = head.x + aside * Math.cos(2 * Math.PI * along);
    tag.y = head.y + aside * Math.sin(2 * Math.PI * along);
    return;
  }
  const across = tail.x - head.x, down = tail.y - head.y;
  const share = aside && aside / (Math.hypot(across, down) || 1);
  tag.x = head.x + along * across - share * down;
  tag.y = head.y + along * down + share * across;
}

function within(value, reach) {
  return Math.max(-Math.max(0, reach), Math.min(Math.max(0, reach), value));
}

function sameEnds(first, second) {
  return (first.head === second.head && first.tail === second.tail) || (first.head === second.tail && first.tail === second.head);
}

function gapBetween(first, second) {
  const tag = first.head ? first : second, node = first.head ? second : first;
  if (tag.tail === node) return tag.head === node ? GAP.loop : GAP.tail;
  return tag.head === node ? GAP.head : GAP.any;
}

function overlap(first, second, gap) {
  const wide = (first.w + second.w) / 2 + gap - Math.abs(first.x - second.x);
  return wide > 0 ? wide * Math.max(0, (first.h + second.h) / 2 + gap - Math.abs(first.y - second.y)) : 0;
}

function runsUnder({ node, tag }, box) {
  if (box === node || box === tag) return false;
  const across = (tag.x - node.x) / 2, down = (tag.y - node.y) / 2;
  const x = box.x - node.x - across, y = box.y - node.y - down;
  const wide = box.w / 2 + 3, high = box.h / 2 + 3;
  if (Math.abs(x) > wide + Math.abs(across) || Math.abs(y) > high + Math.abs(down)) return false;
  return Math.abs(x * down - y * across) < wide * Math.abs(down) + high * Math.abs(across);
}

// Whether the ends of `other` lie on opposite sides of a line.
function separates({ node, tag }, other) {
  const across = tag.x - node.x, down = tag.y - node.y;
  const first = across * (other.node.y - node.y) - down * (other.node.x - node.x);
  return first * (across * (other.tag.y - node.y) - down * (other.tag.x - node.x)) < -1;
}
