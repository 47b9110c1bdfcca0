// The matrix of all pairs. Pointing previews a pair; a click or the two menus keep it.
function explorePairs(card) {
  const [grid, menus] = [card.querySelector(".grid"), all("select", card)];
  const frame = shape("rect", { class: "pointer", fill: "none", stroke: "#1c2733" });
  const size = data.labels.length;
  let kept = [0, 1];

  function show(pair) {
    menus.forEach((menu, side) => (menu.value = pair[side]));
    card.querySelector("output").value = data.pairs[pair] ?? "the same method";
    const box = grid.getBBox();
    const [width, height] = [box.width / size, box.height / size];
    const place = { x: box.x + pair[1] * width, y: box.y + pair[0] * height, width, height };
    for (const [name, value] of Object.entries(place)) frame.setAttribute(name, value);
  }

  function under({ clientX, clientY }) {
    const box = grid.getBoundingClientRect();
    const shares = [(clientY - box.top) / box.height, (clientX - box.left) / box.width];
    const inside = shares.every((share) => share >= 0 && share < 1);
    return inside ? shares.map((share) => Math.floor(share * size)) : kept;
  }

  const svg = grid.ownerSVGElement;
  svg.append(frame);
  svg.addEventListener("mousemove", (event) => show(under(event)));
  svg.addEventListener("mouseleave", () => show(kept));
  svg.addEventListener("click", (event) => show((kept = under(event))));
  for (const menu of menus) {
    data.labels.forEach((label, rank) => menu.add(new Option(`${rank + 1}. ${label}`, rank)));
    menu.addEventListener("change", () => show((kept = menus.map((one) => +one.value))));
  }
  show(kept);
}

all("#figure-pairs").forEach(explorePairs);
