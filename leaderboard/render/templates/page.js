"use strict";

// Numbers sort high to low first, and names A to Z. Cells without a number stay last.
function sortBy(heading) {
  const table = heading.closest("table");
  const body = table.tBodies[0];
  const cell = (row) => row.cells[heading.cellIndex];
  const number = (row) => parseFloat(cell(row).dataset.value);
  const rows = [...body.rows];
  const numeric = rows.some((row) => !isNaN(number(row)));
  const before = heading.getAttribute("aria-sort");
  const ascending = before ? before === "descending" : !numeric;
  const sign = ascending ? 1 : -1;
  rows.sort((a, b) =>
    numeric
      ? isNaN(number(a)) - isNaN(number(b)) || sign * (number(a) - number(b))
      : sign * cell(a).textContent.localeCompare(cell(b).textContent),
  );
  body.append(...rows);
  table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");
}

for (const button of document.querySelectorAll(".sortable button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}

document.getElementById("highlight")?.addEventListener("change", ({ target }) => {
  for (const line of document.querySelectorAll("#figure-curves [class^=rank-]")) {
    const picked = line.classList.toggle("picked", line.classList[0] === target.value);
    if (picked) line.parentElement.append(line);
  }
});
