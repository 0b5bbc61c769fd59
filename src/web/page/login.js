// The token. It is no cookie: a browser sends those to every port of a host, and for other sites too.

import { byId } from "./dom.js";

const [dialog, field] = [byId("login"), byId("token")];
let answer = null;

export const token = () => sessionStorage.getItem("token") ?? localStorage.getItem("token");
export const isAskingForToken = () => dialog.open;

/** Resolves to whether a token was entered. All who ask meanwhile share the one dialog. */
export function askForToken() {
  if (!dialog.open) {
    byId("wrong-token").hidden = !token();
    dialog.returnValue = "";
    dialog.showModal();
    answer = new Promise((resolve) =>
      dialog.addEventListener("close", () => resolve(!!dialog.returnValue), { once: true }));
  }
  return answer;
}

dialog.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", field.value.trim());
  if (byId("remember").checked) localStorage.setItem("token", token());
  else localStorage.removeItem("token");
  field.value = "";
  dialog.close("entered");
});

/** From the link that `flowsentry token` prints. */
function takeFromLink() {
  const linked = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!linked) return;
  sessionStorage.setItem("token", linked);
  history.replaceState(null, "", location.pathname + location.search);
  dialog.close("entered");
}

addEventListener("hashchange", takeFromLink);
takeFromLink();
