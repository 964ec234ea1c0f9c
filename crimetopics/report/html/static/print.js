// The styles show only the district that the address names, so that is the one which prints.
for (const button of document.querySelectorAll("[data-print]")) {
  button.hidden = false;
  button.addEventListener("click", () => {
    location.hash = button.dataset.print;
    print();
  });
}
