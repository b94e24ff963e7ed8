// Completes the address with what the page chose by itself, in place, so that Back has no step more to take.
// It also tells the list which row is current: the list's own data is large, and is not sent again for that.
export default function ({ data }) {
  if (!location.pathname.endsWith("/instance")) return;
  const address = new URL(location.href);
  for (const [key, value] of Object.entries(data.held)) {
    if (!address.searchParams.has(key)) address.searchParams.set(key, value);
  }
  const isCorrected = data.operators && address.searchParams.get("operators") !== data.operators;
  if (isCorrected) address.searchParams.set("operators", data.operators);
  history.replaceState(history.state, "", address);
  if (isCorrected) return void dispatchEvent(new PopStateEvent("popstate"));
  Object.assign(window, { shownInstance: data.held.instance, isLeavingInstance: false });
  dispatchEvent(new Event("missdiag:instance"));
}
