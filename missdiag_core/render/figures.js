// Saves a chart as SVG, PNG or PDF. All of it happens in the browser, since the report has no server.
// The dashboard runs this script again on every redraw, so its listener is made once.
// Streamlit drops a script that holds anything like a tag, so none is written out here.
window.onSaveFigure ??= (() => {
  const WIDTH = 1000, MARGIN = 14, CAPTION_SIZE = 12, CAPTION_LINE = 16, FAMILY = "Helvetica, Arial, sans-serif";
  const SVG = "http://www.w3.org/2000/svg";

  function canvas(width, height, font = "") {
    const pen = Object.assign(document.createElement("canvas"), { width, height }).getContext("2d");
    return Object.assign(pen, { font, fontKerning: "none" });
  }

  async function loaded(src) {
    const image = Object.assign(new Image(), { src });
    await image.decode();
    return image;
  }

  function svgElement(name, attributes, textContent = "") {
    const element = Object.assign(document.createElementNS(SVG, name), { textContent });
    for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
    return element;
  }

  function wrapped(text) {
    const ruler = canvas(1, 1, `${CAPTION_SIZE}px ${FAMILY}`), lines = [""];
    for (const word of text.replace(/\s+/g, " ").match(/\S{1,60} ?/gu)) {
      if (ruler.measureText(lines.at(-1) + word).width > WIDTH - 2 * MARGIN) lines.push("");
      lines[lines.length - 1] += word;
    }
    return lines;
  }

  // Dark on white, and one size whatever the window's. The caption is added below all that plotly draws.
  async function captioned(plot, caption, holder) {
    const font = { ...plot.layout.font, color: "#262730", family: FAMILY };
    const settings = { format: "svg", width: WIDTH, height: plot.layout.height, imageDataOnly: true };
    const drawn = await Plotly.toImage({ data: plot.data, layout: { ...plot.layout, font } }, settings);
    const svg = holder.appendChild(new DOMParser().parseFromString(drawn, "image/svg+xml").documentElement);
    // A colour bar or a legend can reach beyond the figure's own height.
    const keys = svg.querySelector(".infolayer").getBBox(), top = Math.ceil(Math.max(settings.height, keys.y + keys.height));
    const lines = wrapped(caption.join(" ")), height = top + CAPTION_LINE * lines.length + 2 * MARGIN;
    const style = `font: ${CAPTION_SIZE}px ${FAMILY}; fill: #5c616b; white-space: pre`;
    const baseline = (line) => top + MARGIN + CAPTION_SIZE + CAPTION_LINE * line;
    svg.setAttribute("height", height);
    svg.setAttribute("viewBox", `0 0 ${WIDTH} ${height}`);
    svg.prepend(svgElement("rect", { width: WIDTH, height, fill: "#fff" }));
    svg.append(...lines.map((line, at) => svgElement("text", { x: MARGIN, y: baseline(at), style }, line)));
    return svg;
  }

  const asSvg = (svg) => new Blob([new XMLSerializer().serializeToString(svg)], { type: "image/svg+xml" });

  async function asPng(svg) {
    const image = await loaded(`data:image/svg+xml,${encodeURIComponent(await asSvg(svg).text())}`);
    const pen = canvas(3 * image.width, 3 * image.height);
    pen.drawImage(image, 0, 0, pen.canvas.width, pen.canvas.height);
    return new Promise((done) => pen.canvas.toBlob(done));
  }

  // PDF, for what plotly puts in an SVG: paths, boxes, text, a heatmap's image, a colour bar's gradient, and hatching.
  // The browser lays it out, and this reads off where everything stands.

  const POINTS_PER_PIXEL = 0.75, CURVE_STEPS = 32, OUTLINE_PIXELS = 200;
  const FONTS = { "": "Helvetica", bold: "Helvetica-Bold", italic: "Helvetica-Oblique", "italic bold": "Helvetica-BoldOblique" };
  // What those fonts have in every reader, by code. The minus sign takes the place of DEL.
  const LETTERS = [...new TextDecoder("windows-1252").decode(Uint8Array.from(Array(256).keys())).replace("\x7f", "−")];
  const IN_FONTS = new RegExp(`((?:[ -~${LETTERS.slice(127).join("")}](?!\\p{M}))+)`, "u");
  const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;

  const numbers = (...values) => values.map((value) => +value.toFixed(4)).join(" ");
  const numbersIn = (text) => (text.match(/-?\d*\.?\d+(e[-+]?\d+)?/g) ?? []).map(Number);
  const matrix = ({ a, b, c, d, e, f }) => numbers(a, b, c, d, e, f);
  const hex = (codes, digits) => `<${codes.map((code) => code.toString(16).padStart(digits, "0")).join("")}>`;
  const unicode = (text) => hex(`\ufeff${text}`.split("").map((unit) => unit.charCodeAt(0)), 4);
  const stream = (entries, content) => `<< ${entries} /Length ${content.length} >>\nstream\n${content}\nendstream`;

  function pointsAlong(curve) {
    const step = curve.getTotalLength() / CURVE_STEPS;
    return Array.from({ length: CURVE_STEPS }, (_, n) => curve.getPointAtLength(step * (n + 1))).map(({ x, y }) => [x, y]);
  }

  const joined = (points, isNew) => points.map((point, n) => `${numbers(...point)} ${isNew && !n ? "m" : "l"}`).join(" ");

  function outline(element) {
    if (element.tagName === "rect") return `${numbers(...["x", "y", "width", "height"].map((side) => element[side].baseVal.value))} re`;
    if (element.tagName !== "path") return `${joined(pointsAlong(element), true)} h`;
    let here = [0, 0], start = here;
    const steps = (element.getAttribute("d") ?? "").match(/[a-df-z][^a-df-z]*/gi) ?? [];
    return steps.map((step) => {
      const kind = step[0].toUpperCase(), values = numbersIn(step), points = [];
      const origin = () => (kind === step[0] ? [0, 0] : here);
      if (kind === "Z") here = start;
      else if (kind === "H") points.push([origin()[0] + values[0], here[1]]);
      else if (kind === "V") points.push([here[0], origin()[1] + values[0]]);
      else if ("ML".includes(kind)) while (values.length) points.push((here = origin().map((at) => at + values.shift())));
      else points.push(...pointsAlong(svgElement("path", { d: `M${here}${step}` })));
      here = points.at(-1) ?? here;
      if (kind === "M") start = points[0];
      return kind === "Z" ? "h" : joined(points, kind === "M");
    }).join(" ");
  }

  // A canvas as rectangles, by the colour that `colourAt` gives a pixel. Equal rows are joined.
  function rectangles(pen, colourAt) {
    const { width, height, data } = pen.getImageData(0, 0, pen.canvas.width, pen.canvas.height);
    const pixels = new Uint32Array(data.buffer), found = new Map();
    const row = (y) => pixels.subarray(y * width, (y + 1) * width);
    for (let top = 0, bottom = 1; top < height; top = bottom++) {
      const own = row(top), colours = Array.from(own, (_, x) => colourAt(data.subarray(4 * (top * width + x))));
      while (bottom < height && row(bottom).every((pixel, x) => pixel === own[x])) bottom++;
      for (let left = 0, right = 1; left < width; left = right++) {
        while (right < width && colours[right] === colours[left]) right++;
        if (colours[left]) found.set(colours[left], `${found.get(colours[left]) ?? ""}${left} ${top} ${right - left} ${bottom - top} re\n`);
      }
    }
    return found;
  }

  class Pdf {
    objects = [];
    resources = { ExtGState: new Map(), Font: new Map(), Pattern: new Map() };

    constructor(svg, images) {
      Object.assign(this, { svg, images, height: svg.height.baseVal.value });
      this.toPage = new DOMMatrix().scale(POINTS_PER_PIXEL, -POINTS_PER_PIXEL).translate(0, -this.height);
    }

    add(object) {
      return `${this.objects.push(object)} 0 R`;
    }

    // The name of a resource, which is made when it is first used.
    named(kind, key, make) {
      const known = this.resources[kind];
      if (!known.has(key)) {
        const object = this.add(make());
        known.set(key, { name: `/${kind}${known.size}`, object });
      }
      return known.get(key).name;
    }

    listed(...kinds) {
      const entries = (kind) => Array.from(this.resources[kind].values(), ({ name, object }) => `${name} ${object}`);
      return `/Resources << ${kinds.map((kind) => `/${kind} << ${entries(kind).join(" ")} >>`).join(" ")} >>`;
    }

    referred(style) {
      return style.startsWith("url") ? this.svg.getElementById(style.match(/#([^"')]+)/)[1]) : null;
    }

    // Sets the colour to fill or to stroke with. Empty if nothing would show.
    colour(css, opacity, stroking = false) {
      const [red, green, blue, alpha = 1] = numbersIn(css);
      if (css === "none" || !(alpha * opacity)) return "";
      const state = `<< /${stroking ? "CA" : "ca"} ${numbers(alpha * opacity)} >>`;
      return `${this.named("ExtGState", state, () => state)} gs ${numbers(red / 255, green / 255, blue / 255)} ${stroking ? "RG" : "rg"}`;
    }

    pattern(element, source) {
      const place = `/Matrix [${matrix(this.toPage.multiply(element.getCTM()))}]`;
      const make = () => (source.tagName === "pattern" ? this.tiling(source, place) : this.gradient(source, element.getBBox(), place));
      return `/Pattern cs ${this.named("Pattern", source.id + place, make)} scn`;
    }

    tiling(source, place) {
      const [width, height] = [source.width.baseVal.value, source.height.baseVal.value];
      const tile = Array.from(source.children, (child) => this.drawn(child, 1)).join("\n");
      const size = `/BBox [0 0 ${width} ${height}] /XStep ${width} /YStep ${height}`;
      return stream(`/PatternType 1 /PaintType 1 /TilingType 1 ${size} ${place} ${this.listed("ExtGState")}`, tile);
    }

    gradient(source, box, place) {
      const stops = Array.from(source.children, (stop) => {
        const { stopColor, stopOpacity } = getComputedStyle(stop), [red, green, blue, alpha = 1] = numbersIn(stopColor);
        const onWhite = [red, green, blue].map((part) => 1 - (1 - part / 255) * alpha * stopOpacity);
        return { at: stop.offset.baseVal, colour: numbers(...onWhite) };
      });
      const blends = stops.slice(1).map((stop, n) => `<< /FunctionType 2 /Domain [0 1] /N 1 /C0 [${stops[n].colour}] /C1 [${stop.colour}] >>`);
      const bounds = numbers(...stops.slice(1, -1).map((stop) => stop.at));
      const ends = [1, 2].flatMap((n) => [box.x + box.width * source[`x${n}`].baseVal.value, box.y + box.height * source[`y${n}`].baseVal.value]);
      return `<< /PatternType 2 ${place} /Shading << /ShadingType 2 /ColorSpace /DeviceRGB /Coords [${numbers(...ends)}] /Extend [true true]
        /Function << /FunctionType 3 /Domain [0 1] /Functions [${blends.join(" ")}] /Bounds [${bounds}] /Encode [${"0 1 ".repeat(blends.length)}] >> >> >>`;
    }

    shape(element, style, opacity) {
      const source = this.referred(style.fill), width = parseFloat(style.strokeWidth), path = outline(element);
      const fill = source ? this.pattern(element, source) : this.colour(style.fill, opacity * style.fillOpacity);
      const stroke = width ? this.colour(style.stroke, opacity * style.strokeOpacity, true) : "";
      if (!path || !(fill || stroke)) return "";
      const pen = `${stroke} ${numbers(width)} w [${numbers(...numbersIn(style.strokeDasharray))}] 0 d`;
      return `${fill} ${pen} ${path} ${fill && stroke ? "B" : fill ? "f" : "S"}`;
    }

    // Plotly paints a heatmap's cells into an image. Here they are rectangles again.
    cells(element, opacity) {
      const image = this.images.get(element), pen = canvas(image.width, image.height), box = element.getBBox();
      pen.drawImage(image, 0, 0);
      const found = rectangles(pen, ([red, green, blue, alpha]) => alpha && `${red} ${green} ${blue} ${alpha / 255}`);
      const filled = Array.from(found, ([colour, path]) => `${this.colour(colour, opacity)} ${path} f`);
      return `${numbers(box.width / image.width, 0, 0, box.height / image.height, box.x, box.y)} cm ${filled.join("\n")}`;
    }

    // It has the widths of the browser's own font, so that text takes the room that it was given.
    font(weight) {
      return this.named("Font", weight, () => {
        const ruler = canvas(1, 1, `${weight} 1000px ${FAMILY}`);
        const widths = LETTERS.slice(32).map((letter) => Math.round(ruler.measureText(letter).width));
        return `<< /Type /Font /Subtype /Type1 /BaseFont /${FONTS[weight]} /FirstChar 32 /LastChar 255 /Widths [${widths.join(" ")}]
          /Encoding << /BaseEncoding /WinAnsiEncoding /Differences [127 /minus] >> >>`;
      });
    }

    // Text in the fonts' letters, one unit high, at the origin.
    written(text, weight) {
      return `BT ${this.font(weight)} 1 Tf ${hex([...text].map((letter) => LETTERS.indexOf(letter)), 2)} Tj ET`;
    }

    // Any other text, as outlines. An unseen stand-in of its width lets a reader search for it and copy it.
    traced(text, weight) {
      const size = OUTLINE_PIXELS, font = `${weight} ${size}px ${FAMILY}`;
      const [width, standIn] = [text, "n"].map((each) => canvas(1, 1, font).measureText(each).width);
      const pen = canvas(width + size, 2 * size, font);
      pen.fillText(text, size / 2, 1.5 * size);
      const path = rectangles(pen, (pixel) => pixel[3] > 127).get(true);
      if (!path || !width) return "";
      return `q ${1 / size} 0 0 ${-1 / size} -0.5 1.5 cm ${path} f Q
        /Span << /ActualText ${unicode(text)} >> BDC 3 Tr ${numbers((100 * width) / standIn)} Tz ${this.written("n", weight)} EMC`;
    }

    text(element, opacity) {
      const parts = [], nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
      for (let node, at = 0; (node = nodes.nextNode()); ) {
        const style = getComputedStyle(node.parentElement), size = parseFloat(style.fontSize);
        const weight = `${style.fontStyle === "normal" ? "" : "italic"} ${style.fontWeight > 500 ? "bold" : ""}`.trim();
        const colour = this.colour(style.fill, opacity * style.fillOpacity);
        // Runs of other letters and of the fonts' own take turns. Only the browser can order right-to-left text.
        for (const [turn, run] of (RIGHT_TO_LEFT.test(node.data) ? [node.data] : node.data.split(IN_FONTS)).entries()) {
          if (colour && run.trim()) {
            const left = Math.min(...run.split("").map((_, n) => element.getExtentOfChar(at + n).x));
            const place = numbers(size, 0, 0, -size, left, element.getStartPositionOfChar(at).y);
            parts.push(`q ${colour} ${place} cm ${turn % 2 ? this.written(run, weight) : this.traced(run, weight)} Q`);
          }
          at += run.length;
        }
      }
      return parts.join("\n");
    }

    drawn(element, opacity) {
      const style = getComputedStyle(element), kind = element.tagName;
      if (style.display === "none" || kind === "defs") return "";
      opacity *= style.opacity;
      const content =
        kind === "text" ? this.text(element, opacity)
        : kind === "image" ? this.cells(element, opacity)
        : element instanceof SVGGeometryElement ? this.shape(element, style, opacity)
        : Array.from(element.children, (child) => this.drawn(child, opacity)).join("");
      const moved = element.transform?.baseVal.consolidate(), clip = this.referred(style.clipPath);
      return content && `q ${moved ? `${matrix(moved.matrix)} cm` : ""} ${clip ? `${outline(clip.firstChild)} W n` : ""} ${content} Q\n`;
    }

    file(title) {
      const content = this.add(stream("", `${matrix(this.toPage)} cm ${this.drawn(this.svg, 1)}`));
      const size = numbers(0, 0, POINTS_PER_PIXEL * WIDTH, POINTS_PER_PIXEL * this.height);
      const about = `/MediaBox [${size}] ${this.listed("ExtGState", "Font", "Pattern")} /Contents ${content}`;
      const page = this.add(`<< /Type /Page /Parent ${this.objects.length + 2} 0 R ${about} >>`);
      const pages = this.add(`<< /Type /Pages /Kids [${page}] /Count 1 >>`);
      const trailer = `/Root ${this.add(`<< /Type /Catalog /Pages ${pages} >>`)} /Info ${this.add(`<< /Title ${unicode(title)} >>`)}`;
      // All of it is ASCII, so a string's length is its size in bytes.
      let body = "%PDF-1.5\n", places = "0000000000 65535 f \n";
      this.objects.forEach((object, n) => {
        places += `${String(body.length).padStart(10, "0")} 00000 n \n`;
        body += `${n + 1} 0 obj\n${object}\nendobj\n`;
      });
      const count = this.objects.length + 1;
      return `${body}xref\n0 ${count}\n${places}trailer\n<< /Size ${count} ${trailer} >>\nstartxref\n${body.length}\n%%EOF\n`;
    }
  }

  async function asPdf(svg, title) {
    const images = new Map();
    for (const image of svg.querySelectorAll("image")) images.set(image, await loaded(image.href.baseVal));
    return new Blob([new Pdf(svg, images).file(title)], { type: "application/pdf" });
  }

  // The dashboard shows the buttons a moment before the plot.
  async function plotOf(button) {
    const around = button.closest('.figure, [class*="st-key-chart_"]');
    while (around.isConnected && !around.querySelector(".js-plotly-plot")) await new Promise((done) => setTimeout(done, 50));
    const plot = around.querySelector(".js-plotly-plot");
    // On a phone the report draws a narrow figure, and keeps the wide one.
    return plot?.wide ?? plot;
  }

  return async (event) => {
    const button = event.target.closest(".saving button");
    if (!button) return;
    const { filename, caption, figure } = JSON.parse(button.parentElement.dataset.saved), { format } = button.dataset;
    const plot = figure ?? (await plotOf(button));
    if (!plot) return;
    // The browser measures only what is in the page. This is out of sight, and out of reach of the page's styles.
    const holder = document.documentElement.appendChild(document.createElement("div"));
    holder.style = "all: initial; position: fixed; opacity: 0; pointer-events: none; font-kerning: none; font-variant-ligatures: none; text-rendering: geometricPrecision";
    try {
      const svg = await captioned(plot, caption, holder.attachShadow({ mode: "open" }));
      const href = URL.createObjectURL(await { svg: asSvg, png: asPng, pdf: asPdf }[format](svg, caption[0]));
      Object.assign(document.createElement("a"), { href, download: `${filename}.${format}` }).click();
      setTimeout(URL.revokeObjectURL, 60_000, href);
    } finally {
      holder.remove();
    }
  };
})();
document.addEventListener("click", window.onSaveFigure);
