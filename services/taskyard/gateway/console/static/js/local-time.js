// <local-time datetime="…" [exact]>: "5m ago", or the date and time in the reader's zone, which it names.

const UNITS = [["year", 31_536_000], ["month", 2_592_000], ["day", 86_400], ["hour", 3600], ["minute", 60]];
const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const exact = new Intl.DateTimeFormat(undefined, {
  year: "numeric", month: "short", day: "numeric", hour: "numeric", minute: "2-digit", timeZoneName: "short",
});

function fromNow(moment) {
  const seconds = (moment - Date.now()) / 1000;
  const [unit, size] = UNITS.find(([, length]) => Math.abs(seconds) >= length) ?? [];
  if (unit) return relative.format(Math.round(seconds / size), unit);
  return seconds > 2 ? relative.format(Math.round(seconds), "second") : "just now";
}

class LocalTime extends HTMLElement {
  static observedAttributes = ["datetime"];

  attributeChangedCallback() {
    const moment = new Date(this.getAttribute("datetime"));
    const text = document.createElement("span");
    text.title = exact.format(moment);
    text.textContent = this.hasAttribute("exact") ? text.title : fromNow(moment);
    this.replaceChildren(text);
  }
}

customElements.define("local-time", LocalTime);
setInterval(() => document.querySelectorAll("local-time").forEach((time) => time.attributeChangedCallback()), 20_000);
