// A tab stays in the workspace that it opened in, whichever one an operator opens in another tab.

let opened = "";

/** The name of this tab's workspace; empty until a page of one has been shown. */
export const workspace = () => (opened ||= document.getElementById("app")?.dataset.workspace ?? "");

/** The address with the workspace in its query, for an event stream, which cannot send a header. */
export function inWorkspace(address) {
  const url = new URL(address, location.href);
  if (workspace()) url.searchParams.set("workspace", workspace());
  return url.href;
}

// A link or a reload can name its workspace only in a cookie, which all tabs share. So a tab sets that
// cookie just before it may go anywhere.
function setCookie() {
  const name = ["taskyard", location.port, "workspace"].filter(Boolean).join("-");
  document.cookie = `${name}=${workspace()}; path=/; samesite=lax`;
}

if (workspace() && "operator" in document.getElementById("app").dataset) {
  for (const type of ["pointerdown", "keydown", "beforeunload"]) addEventListener(type, setCookie, { capture: true });
}
