// The page carries its files, gzipped, so that it can offer them wherever it is sent.
function unpack(name) {
  const bytes = Uint8Array.from(atob(data.files[name]), (character) => character.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).text();
}

function figureText(card) {
  const svg = card.querySelector("svg").cloneNode(true);
  svg.querySelector(".pointer")?.remove();
  svg.setAttribute("width", `${svg.viewBox.baseVal.width}pt`);
  svg.setAttribute("height", `${svg.viewBox.baseVal.height}pt`);
  return new XMLSerializer().serializeToString(svg);
}

// A LaTeX table without the columns that the page hides. Names cannot hold a bare ampersand.
function visibleColumns(latex, table) {
  const shown = all("th", table).map((heading) => !heading.hidden);
  const count = shown.filter(Boolean).length;
  const kept = (row) => row.split(" & ").filter((_, column) => shown[column]).join(" & ");
  return latex
    .replace(/^(.* & .*)(?= \\\\$)/gm, kept)
    .replace(/(?<=\\begin\{tabular\}\{l)c+/g, "c".repeat(count - 1))
    .replace(/(?<=\\multicolumn\{)\d+/g, count);
}

async function save(button) {
  const [name, card] = [button.dataset.file, button.closest(".card")];
  let text = name.endsWith(".svg") ? figureText(card) : await unpack(name);
  if (name.endsWith(".tex") && card.querySelector(".chooser")) {
    text = visibleColumns(text, card.querySelector("table"));
  }
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  // A frame may forbid downloads, and does not tell.
  if (window !== top) {
    card.querySelector(".copy")?.remove();
    const textContent = `If this viewer blocks downloads, copy ${name} from here:`;
    const label = element("label", { className: "copy note", textContent });
    label.append(element("textarea", { value: text, readOnly: true, rows: 4 }));
    button.parentElement.after(label);
  }
}

for (const button of all("[data-file]")) button.addEventListener("click", () => save(button));
