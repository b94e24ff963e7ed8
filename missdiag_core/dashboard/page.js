// This script runs again on every redraw, so its listener is made once.
// Streamlit drops a script that holds anything like a tag, so none is written out here.
window.onPageClick ??= (event) => {
  const SAVED_WIDTH = 1000, CAPTION_LINE = 16, FAMILY = "Helvetica, Arial, sans-serif";

  function wrapped(text, width) {
    const ruler = document.createElement("canvas").getContext("2d");
    ruler.font = `12px ${FAMILY}`;
    const lines = [""];
    for (const word of text.match(/\S{1,60}\s*/g)) {
      if (ruler.measureText(lines.at(-1) + word).width > width) lines.push("");
      lines[lines.length - 1] += word;
    }
    return lines;
  }

  // From the browser, so that no image server is needed: dark on white, and one size whatever the window's.
  function saveChart({ chart, filename, caption }, format) {
    const plot = document.querySelector(`.st-key-chart_${chart} .js-plotly-plot`);
    const lines = wrapped(caption.join(" "), SAVED_WIDTH - 70);
    const asText = (line) => line.replace(/[&<>$]/g, (mark) => `&#${mark.charCodeAt(0)};`);
    const { l: left, b: bottom } = plot._fullLayout._size;
    const added = CAPTION_LINE * lines.length + 20;
    const below = {
      text: lines.map(asText).join("\u003cbr>"), align: "left", showarrow: false, font: { size: 12, color: "#5c616b" },
      xref: "paper", x: 0, xanchor: "left", xshift: 14 - left, yref: "paper", y: 0, yanchor: "top", yshift: -bottom - 8,
    };
    const size = { width: SAVED_WIDTH, height: plot._fullLayout.height + added };
    const layout = {
      ...plot.layout, ...size,
      font: { ...plot.layout.font, color: "#262730", family: FAMILY },
      paper_bgcolor: "#ffffff",
      margin: { ...plot.layout.margin, l: left, b: bottom + added },
      annotations: [...(plot.layout.annotations ?? []), below],
    };
    window.Plotly.downloadImage({ data: plot.data, layout }, { format, filename, ...size, scale: format === "png" ? 3 : 1 });
  }

  async function copyLink(button) {
    const link = new URL(JSON.parse(button.dataset.query), location.href).href;
    try {
      await navigator.clipboard.writeText(link);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy link"), 1500);
    } catch {
      window.prompt("Copy this link", link);
    }
  }

  // Streamlit follows the history, so a link inside the dashboard needs no reload.
  function follow(link) {
    event.preventDefault();
    history.pushState(null, "", link.href);
    window.dispatchEvent(new PopStateEvent("popstate"));
  }

  const clicked = event.target.closest(".saving button, .copying button, a.inside");
  if (clicked?.matches(".saving button")) saveChart(JSON.parse(clicked.parentElement.dataset.saved), clicked.dataset.format);
  else if (clicked?.matches(".copying button")) copyLink(clicked);
  else if (clicked && !(event.ctrlKey || event.metaKey || event.shiftKey)) follow(clicked);
};
document.addEventListener("click", window.onPageClick);

// The link or button may be drawn a moment after the script that asks for it.
window.clickHidden = (name, tries = 100) => {
  const link = document.querySelector(`.st-key-${name} :is(a, button)`);
  if (link) link.click();
  else if (tries) setTimeout(window.clickHidden, 30, name, tries - 1);
};
