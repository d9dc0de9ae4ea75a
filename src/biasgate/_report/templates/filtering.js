// The address holds the filters, and the form, the table and the forest plots all follow it.
const form = document.getElementById("filters");
const wordsOf = (text) => text.toLowerCase().match(/[\p{L}\p{M}\p{N}]+/gu) ?? [];
const isFiltered = () => [...state().values()].some(Boolean);
function matches(row, wanted) {
  const subject = JSON.parse(row.dataset.subject), known = wordsOf(subject.search);
  const hasWords = wordsOf(wanted.get("search") ?? "").every((word) => known.some((each) => each.startsWith(word)));
  return hasWords && [...form.querySelectorAll("select")].every(({ name, value }) => !value || !subject[name].length || subject[name].includes(value));
}
function showRows(panel, shownIds) {
  const svg = panel.querySelector("svg"), ids = JSON.parse(panel.dataset.cases);
  const kept = ids.filter((id) => shownIds.has(id));
  panel.hidden = !kept.length;
  if (!svg) return;
  for (const part of svg.querySelectorAll("[data-row]")) {
    const position = kept.indexOf(ids[part.dataset.row]);
    part.style.display = position < 0 ? "none" : "";
    part.setAttribute("transform", `translate(0 ${(position - part.dataset.row) * svg.dataset.rowHeight})`);
  }
  svg.dataset.height ??= svg.viewBox.baseVal.height;
  const height = svg.dataset.height - (ids.length - kept.length) * svg.dataset.rowHeight;
  svg.setAttribute("viewBox", `0 0 ${svg.viewBox.baseVal.width} ${height}`);
}
function applyFilters() {
  const wanted = state();
  for (const field of form.querySelectorAll("[name]")) field.value = wanted.get(field.name) ?? "";
  rows.forEach((row) => { row.hidden = !matches(row, wanted); });
  const shownIds = new Set(rows.filter((row) => !row.hidden).map((row) => row.dataset.case));
  document.querySelectorAll("[data-cases]").forEach((panel) => showRows(panel, shownIds));
  document.getElementById("shown").textContent = `${shownIds.size} of ${rows.length} cases`;
}
form.addEventListener("input", ({ target }) => { remember(target.name, target.value); applyFilters(); });
form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("reset", (event) => { event.preventDefault(); history.replaceState(null, "", "#"); applyFilters(); applyOrder(); });
document.querySelectorAll(".matrix a").forEach((link) => link.addEventListener("click", () => {
  setTimeout(() => document.getElementById("all").scrollIntoView());
}));
// A case's page hands the filters back in its link to this one.
document.addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='cases/']");
  link?.setAttribute("href", link.getAttribute("href").split("#")[0] + (isFiltered() ? location.hash : ""));
});
applyFilters();
if (isFiltered()) document.getElementById("all").scrollIntoView();
for (const event of ["hashchange", "pageshow"]) addEventListener(event, applyFilters);
