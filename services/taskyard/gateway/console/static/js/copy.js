// A button with data-copies puts that text on the clipboard. The text must stand just before the button.
import { on, toast } from "./dom.js";

on("click", "[data-copies]", async (button) => {
  try {
    await navigator.clipboard.writeText(button.dataset.copies);
    toast("Copied.");
  } catch {
    // Browsers offer the clipboard only over HTTPS or on loopback.
    const shown = button.previousElementSibling;
    const field = shown.querySelector("input");
    if (field) field.select();
    else getSelection().selectAllChildren(shown);
    toast("It is selected; copy it with your keyboard or the menu.");
  }
});
