// One choice of methods serves all curves and subgroup tables. A slot holds a method's rank and
// fixes its colour. The first slot is kept for the reference, which is drawn on top.
const slots = data.looks.map((_, slot) => data.chosen[slot] ?? null);
const chosen = () => slots.flatMap((rank, slot) => (rank === null ? [] : [{ rank, slot }]));
const slotFor = (rank) => slots.indexOf(null, rank === data.chosen[0] ? 0 : 1);

function setSlot(slot, rank, chooser) {
  slots[slot] = rank;
  showChoice();
  chooser.querySelector("select").focus({ preventScroll: true });
}

function fillChooser(chooser) {
  const chips = chosen().map(({ rank, slot }) => {
    const chip = element("button", { textContent: data.labels[rank], title: "Hide" });
    chip.style.borderColor = data.looks[slot][0];
    chip.addEventListener("click", () => setSlot(slot, null, chooser));
    return chip;
  });
  const menu = element("select", { ariaLabel: "Add a method" });
  menu.add(new Option(slots.includes(null, 1) ? "Add a method" : "Hide one to add another", ""));
  data.labels.forEach((label, rank) => {
    if (!slots.includes(rank) && slotFor(rank) >= 0) menu.add(new Option(label, rank));
  });
  menu.addEventListener("change", () => setSlot(slotFor(+menu.value), +menu.value, chooser));
  chooser.replaceChildren(...chips, menu);
}

function drawCurves(svg, paths) {
  for (const old of all(".method, .legend", svg)) old.remove();
  const legend = svg.appendChild(shape("g", { class: "legend" }));
  chosen().forEach(({ rank, slot }, place) => {
    const [stroke, dashes] = data.looks[slot];
    const pen = { stroke, "stroke-width": 1.3, "stroke-dasharray": dashes.map((d) => 1.3 * d) };
    const group = shape("g", { class: "method", fill: "none", "data-rank": rank });
    group.append(
      shape("path", { ...pen, d: paths[rank].line }),
      shape("path", { stroke, d: paths[rank].dots, "stroke-width": 3, style: "stroke-linecap: round" }),
    );
    legend.after(group);
    const [x, y] = [10 + 210 * (place % 3), 11 + 12 * Math.floor(place / 3)];
    const style = "font: 8px 'DejaVu Sans', sans-serif";
    const text = shape("text", { x: x + 22, y: y + 3, style, fill: "#1c2733" });
    text.textContent = data.legend[rank];
    legend.append(shape("path", { ...pen, d: `M${x} ${y}h16` }), text);
  });
}

function showChoice() {
  all(".chooser").forEach(fillChooser);
  for (const [name, paths] of Object.entries(data.paths)) {
    drawCurves(document.querySelector(`#figure-${name} svg`), paths);
  }
  for (const cell of all("table [data-rank]")) cell.hidden = !slots.includes(+cell.dataset.rank);
}

showChoice();
