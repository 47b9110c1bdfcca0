"use strict";

const data = JSON.parse(document.body.dataset.page);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function shape(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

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

for (const button of all(".sortable button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}

// In a frame, as in MLflow or Jupyter, a link to "#name" would leave the page.
for (const link of all("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const target = document.querySelector(link.getAttribute("href"));
    scrollBy(0, target.getBoundingClientRect().top - 56);
  });
}

// A table that fits needs no box of its own, so its headings can stick to the window.
const fitting = new ResizeObserver(() => {
  for (const table of all("table")) {
    const box = table.parentElement;
    box.classList.toggle("fits", table.offsetWidth <= box.offsetWidth);
  }
});
for (const watched of all("main, table")) fitting.observe(watched);

addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((one) => (one.open = false)), { once: true });
});
