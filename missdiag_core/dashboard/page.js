// Saves a chart from the browser, dark on white whatever the theme, so that no image server is needed.
window.saveChart ??= (event) => {
  const button = event.target.closest(".saving button");
  if (!button) return;
  const { chart, format } = button.dataset;
  const plot = document.querySelector(`.st-key-chart_${chart} .js-plotly-plot`);
  const font = { ...plot.layout.font, color: "#262730", family: "Helvetica, Arial, sans-serif" };
  const layout = { ...plot.layout, font, paper_bgcolor: "#ffffff" };
  const size = { width: plot.clientWidth, height: plot.clientHeight, scale: format === "png" ? 3 : 1 };
  window.Plotly.downloadImage({ data: plot.data, layout }, { format, filename: chart, ...size });
};
document.addEventListener("click", window.saveChart);

// The link may be drawn a moment after the script that asks for it.
window.followLink = (name, tries = 100) => {
  const link = document.querySelector(`.st-key-${name} a`);
  if (link) link.click();
  else if (tries) setTimeout(window.followLink, 30, name, tries - 1);
};
