// Long tables show their first rows, and can be searched for whatever their rows say.

/** Each piece of text in a row, but for the titles of its pictures. */
function textsIn(node) {
  if (node.nodeType === Node.TEXT_NODE) return [node.data];
  return node instanceof SVGElement ? [] : [...node.childNodes].flatMap(textsIn);
}

for (const list of document.querySelectorAll("[data-list]")) {
  const rows = [...list.querySelectorAll(":scope > .scroll tbody tr")];
  const [search, district, more, count] = ["input", "select", ".more", "output"].map((part) => list.querySelector(part));
  let limit = Number(list.dataset.list);

  const update = () => {
    const wanted = wordsOf(search?.value ?? "");
    let found = 0;
    for (const row of rows) {
      const said = !wanted.trim() || wordsOf(textsIn(row).join(" ")).includes(wanted);
      const matches = said && (!district?.value || row.dataset.district === district.value);
      row.classList.toggle("unmatched", !matches);
      row.classList.toggle("folded", matches && ++found > limit);
    }
    more.hidden = found <= limit;
    count.hidden = found === rows.length && more.hidden;
    count.textContent = found ? `Showing ${Math.min(found, limit)} of ${found.toLocaleString("en-GB")}` : "Nothing matches";
  };
  more.addEventListener("click", () => {
    limit += 50;
    update();
  });
  keepFiltered(list, update);
}
