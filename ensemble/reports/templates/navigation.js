// Links, keys and Copy buttons. It builds on filters.js.
const linked = () => document.getElementById(location.hash.slice(1));

function revealLinked() {
  document.querySelector(".current")?.classList.remove("current");
  const card = linked();
  if (!card?.matches(".finding")) return;
  if (card.hidden) clearFilters();
  for (let fold = card; fold; fold = fold.parentElement.closest("details")) fold.open = true;
  card.classList.add("current");
  card.firstElementChild.focus({ preventScroll: true });
  card.scrollIntoView({ block: card.offsetHeight < innerHeight * 0.7 ? "center" : "start" });
}

// Steps in the grid's order, which is by importance, from the finding that has the focus or else the linked one.
function move(by) {
  const cards = [...document.querySelectorAll("[data-search]")].map(cardOf);
  const at = cards.indexOf(document.activeElement.closest(".finding") ?? linked());
  const ahead = by > 0 ? cards.slice(at + 1) : cards.slice(0, Math.max(at, 0)).reverse();
  const next = ahead.find((card) => !card.hidden);
  if (!next) return;
  history.replaceState(history.state, "", `#${next.id}`);
  revealLinked();
}

const keys = { j: () => move(1), k: () => move(-1), "/": () => fields[0].focus() };
document.addEventListener("keydown", (event) => {
  const busy = event.ctrlKey || event.metaKey || event.altKey || fields.includes(event.target);
  if (!keys[event.key] || !fields.length || busy) return;
  event.preventDefault();
  keys[event.key]();
});
document.addEventListener("click", (event) => {
  // A link to the present address fires no hashchange.
  if (event.target.closest("a")?.hash === location.hash) setTimeout(revealLinked);
});
addEventListener("hashchange", revealLinked);
addEventListener("load", revealLinked);

// Browsers offer the clipboard to files and to HTTPS only.
for (const button of navigator.clipboard ? document.querySelectorAll("[data-copy]") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    button.textContent = await navigator.clipboard.writeText(button.dataset.copy).then(() => "Copied", () => "Not copied");
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
}
