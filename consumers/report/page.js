
"use strict";
// Folds and filters long lists. Without this script the page is complete, only longer.
for (const listing of document.querySelectorAll(".listing")) {
  const items = [...listing.querySelector("[data-items]").children];
  const fold = Number(listing.dataset.fold);
  if (items.length <= fold) continue;
  const [input, more, status, button] = ["input", ".more", ".more span", "button"].map((s) => listing.querySelector(s));
  let texts = null;
  let unfolded = false;

  const update = () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= items.map((item) => [...item.children].map((c) => c.textContent.toLowerCase()).join(" "));
    let matches = 0;
    items.forEach((item, at) => {
      const isMatch = words.every((word) => texts[at].includes(word));
      matches += isMatch;
      item.hidden = !isMatch || (!unfolded && matches > fold);
    });
    const shown = unfolded ? matches : Math.min(matches, fold);
    status.textContent = matches ? `${shown.toLocaleString("en")} of ${matches.toLocaleString("en")}` : "Nothing matches";
    button.hidden = matches <= fold;
    button.textContent = unfolded ? "Show fewer" : "Show all";
  };

  input.addEventListener("input", update);
  button.addEventListener("click", () => {
    unfolded = !unfolded;
    update();
    if (!unfolded) listing.scrollIntoView({ block: "nearest" });
  });
  input.hidden = more.hidden = false;
  update();
}
