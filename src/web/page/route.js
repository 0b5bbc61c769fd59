// What is shown stands in the address, so that Back, a reload and a link all work.

import { toQuery } from "./api.js";

let changed = () => {};

export const route = () => ({ view: "review", ...Object.fromEntries(new URLSearchParams(location.search)) });
export const link = (keys) => `?${toQuery(keys)}`;

export function go(keys, { replace = false } = {}) {
  const isOtherView = keys.view !== route().view;
  if (replace) history.replaceState(history.state, "", link(keys));
  else if (link(keys) !== location.search) history.pushState({ canGoBack: true }, "", link(keys));
  changed();
  if (isOtherView) scrollTo(0, 0);
}

/** Undoes the last step, or goes to `keys` if the page was opened at this one. */
export function back(keys) {
  if (history.state?.canGoBack) history.back();
  else go(keys, { replace: true });
}

export function onRoute(show) {
  changed = show;
  addEventListener("popstate", show);
  document.addEventListener("click", (event) => {
    const anchor = event.target.closest('a[href^="?"]');
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(Object.fromEntries(new URLSearchParams(anchor.search)));
  });
}
