// This script runs again on every redraw, so its listener is made once.
// Streamlit drops a script that holds anything like a tag, so none is written out here.
window.onPageClick ??= (event) => {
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
  function follow(address) {
    event.preventDefault();
    history.pushState(null, "", address);
    window.dispatchEvent(new PopStateEvent("popstate"));
  }

  const clicked = event.target.closest(".copying button, a.inside");
  const address = clicked?.href ?? window.cardOf(event.target);
  if (clicked?.matches(".copying button")) copyLink(clicked);
  else if (address && !(event.ctrlKey || event.metaKey || event.shiftKey)) follow(address);
};
document.addEventListener("click", window.onPageClick);

// The address of the card of the system that a chart's label names. A long name has lost its middle there.
window.cardOf = (element) => {
  const label = element.closest?.(":is(.ytick, .annotation) text");
  const cards = label?.closest('[class*="st-key-chart_"]')?.querySelector("[data-cards]");
  if (!cards) return;
  const text = (label.querySelector(".line") ?? label).textContent.replaceAll("\u200b", "").replace(/ †$/, "");
  const [start, end] = text.split("…"), known = new Map(Object.entries(JSON.parse(cards.dataset.cards)));
  const fitting = [...known.keys()].filter((name) => end && name.startsWith(start) && name.endsWith(end));
  return known.get(text) ?? (fitting.length === 1 ? known.get(fitting[0]) : undefined);
};
window.onPagePointer ??= ({ target }) => {
  if (window.cardOf(target)) target.closest("text").classList.add("card");
};
document.addEventListener("pointerover", window.onPagePointer);

// The link or button may be drawn a moment after the script that asks for it.
window.clickHidden = (name, tries = 100) => {
  const link = document.querySelector(`.st-key-${name} :is(a, button)`);
  if (link) link.click();
  else if (tries) setTimeout(window.clickHidden, 30, name, tries - 1);
};
