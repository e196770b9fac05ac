// Trades a token for the cookie. A sign-in link carries it after the #, which no server or log sees.
import { post } from "./rpc.js";

const form = document.querySelector("form");

async function signIn(token) {
  try {
    await post("/login", new URLSearchParams({ token }), "application/x-www-form-urlencoded");
    const next = URL.parse(new URLSearchParams(location.search).get("next") ?? "/", location.origin);
    location.replace(next?.origin === location.origin ? next.href : "/");
  } catch (error) {
    form.elements.token.value = token;
    form.querySelector(".problem").textContent = error.message;
  }
}

function useLink() {
  const token = location.hash.match(/^#token=(.+)/)?.[1];
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  signIn(decodeURIComponent(token));
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.elements.token.value);
});
addEventListener("hashchange", useLink);
useLink();
