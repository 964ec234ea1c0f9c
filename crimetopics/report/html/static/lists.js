// Long tables show their first rows, and can be searched for whatever their rows say.
// A row's close-up comes and goes with it.

/** Each piece of text in a row, but for the titles of its pictures. */
function textsIn(node) {
  if (node.nodeType === Node.TEXT_NODE) return [node.data];
  return node instanceof SVGElement ? [] : [...node.childNodes].flatMap(textsIn);
}

for (const list of document.querySelectorAll("[data-list]")) {
  const rows = [...list.querySelectorAll(":scope > .scroll tbody tr")];
  const [cards, buttons] = [".card", ".more"].map((part) => list.querySelectorAll(part));
  const [search, district, count] = ["input", "select", "output"].map((part) => list.querySelector(part));
  let limit = Number(list.dataset.list);

  const update = () => {
    const wanted = wordsOf(search?.value ?? "");
    let found = 0;
    for (const [index, row] of rows.entries()) {
      const said = !wanted.trim() || wordsOf(textsIn(row).join(" ")).includes(wanted);
      const matches = said && (!district?.value || row.dataset.district === district.value);
      const folded = matches && ++found > limit;
      for (const part of [row, cards[index]].filter(Boolean)) {
        part.classList.toggle("unmatched", !matches);
        part.classList.toggle("folded", folded);
      }
    }
    for (const more of buttons) more.hidden = found <= limit;
    count.hidden = found === rows.length && found <= limit;
    count.textContent = found ? `Showing ${Math.min(found, limit)} of ${found.toLocaleString("en-GB")}` : "Nothing matches";
  };
  for (const more of buttons) {
    more.addEventListener("click", () => {
      limit += 50;
      update();
    });
  }
  keepFiltered(list, update);
  list.classList.add("listed");
}
