// Filters a review's findings, in the grid and in the diff at once. Without scripts, all of them show.
const forms = [...document.querySelectorAll(".filters")]; // a group's page has one for each review
const fields = forms.flatMap((form) => [...form.querySelectorAll("input, select")]);
const cardOf = (row) => document.getElementById(row.querySelector("a").hash.slice(1));

// A badge matches from its start only, or "lock" would find all that is blocking.
function mentions(row, word) {
  const badges = [...row.querySelectorAll("th .badge")].flatMap((badge) => badge.textContent.split(" "));
  return row.dataset.search.includes(word) || badges.some((badge) => badge.startsWith(word));
}

function filter() {
  for (const form of forms) {
    const [search, ...menus] = form.querySelectorAll("input, select");
    const words = search.value.toLowerCase().split(/\s+/);
    const review = form.closest("section");
    const rows = [...review.querySelectorAll("[data-search]")];
    for (const row of rows) {
      const tags = row.dataset.tags.split(" ");
      const chosen = menus.every((menu) => !menu.value || tags.includes(menu.value));
      cardOf(row).hidden = row.hidden = !(chosen && words.every((word) => mentions(row, word)));
    }
    const shown = rows.filter((row) => !row.hidden).length;
    form.querySelector("output").value = `${shown} of ${rows.length} shown`;
    form.querySelector("button").hidden = ![search, ...menus].some((field) => field.value);
    review.querySelector(".no-match").hidden = shown > 0;
  }
  history.replaceState(fields.map((field) => field.value), ""); // for Back and for a reload
}

function clearFilters() {
  for (const field of fields) field.value = "";
  filter();
}

function restoreFilters() {
  history.state?.forEach((value, index) => fields[index] && (fields[index].value = value));
  filter();
}

for (const form of forms) {
  const search = form.querySelector("input");
  form.hidden = false;
  form.addEventListener("input", filter);
  form.querySelector("button").addEventListener("click", clearFilters);
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    if (event.target === search) search.value = "";
    event.target.blur();
    filter();
  });
}
addEventListener("popstate", restoreFilters);
restoreFilters();
