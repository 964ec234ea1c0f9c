// Long tables show their first rows, and can be searched.

for (const list of document.querySelectorAll("[data-list]")) {
  const rows = [...list.querySelectorAll("tr[data-words]")];
  const [search, district, more, count] = ["input", "select", ".more", "output"].map((part) => list.querySelector(part));
  let limit = Number(list.dataset.list);

  const update = () => {
    const words = search?.value.trim().toLowerCase() ?? "";
    let found = 0;
    for (const row of rows) {
      const matches = row.dataset.words.toLowerCase().includes(words) && (!district?.value || row.dataset.district === district.value);
      row.classList.toggle("unmatched", !matches);
      row.classList.toggle("folded", matches && ++found > limit);
    }
    more.hidden = found <= limit;
    count.hidden = found === rows.length && more.hidden;
    count.textContent = found ? `Showing ${Math.min(found, limit)} of ${found.toLocaleString("en-GB")}` : "Nothing matches";
  };
  list.addEventListener("input", update);
  more.addEventListener("click", () => {
    limit += 50;
    update();
  });
  update();
}
