// Light or dark. The choice is a cookie, so that the next page arrives in it without a flash.
import { on } from "./dom.js";

on("click", "[data-toggles-theme]", () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const chosen = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  root.dataset.theme = chosen === system ? "" : chosen;
  document.cookie = `taskyard-theme=${root.dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});
