// Keeps `--room` at the height from `element` down to the foot of the first screen. Returns what ends that.
function fillScreen(element, least, most) {
  const scroller = element.closest('[data-testid="stMain"]');
  const fill = () => {
    const top = element.getBoundingClientRect().top + scroller.scrollTop;
    element.style.setProperty("--room", `${Math.max(least, Math.min(most, Math.floor(innerHeight - top - 10)))}px`);
  };
  const changes = new ResizeObserver(() => requestAnimationFrame(fill));
  [scroller, element.closest('[data-testid="stMainBlockContainer"]')].forEach((each) => changes.observe(each));
  // Streamlit goes on redrawing the page for a moment, which can move the element and resize nothing.
  const timer = setInterval(fill, 400);
  fill();
  return () => {
    changes.disconnect();
    clearInterval(timer);
  };
}
