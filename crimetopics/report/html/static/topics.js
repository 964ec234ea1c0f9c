"use strict";
// Show only the topics whose terms or typical documents hold what was typed.

const search = document.getElementById("search");
const topics = [...document.querySelectorAll(".topic")];

keepFiltered(search, () => {
  const words = (text) => wordsOf(text.replaceAll("_", " "));
  const wanted = words(search.value).trim();
  const holds = (text) => wanted !== "" && words(text).includes(` ${wanted} `);
  const mark = (within, selector) =>
    [...within.querySelectorAll(selector)].filter((part) => part.classList.toggle("match", holds(part.textContent))).length;

  for (const topic of topics) {
    const [deeper, documents] = [topic.querySelector(".deeper"), topic.querySelector("details")];
    const lower = deeper.dataset.terms.split("\n").filter(holds);
    const [terms, quoted] = [mark(topic, "h3, h4 > span:first-child, .terms span"), mark(topic, "blockquote p")];
    deeper.textContent = lower.length ? `Further down: ${lower.slice(0, 10).join(", ")}` : "";
    if (documents) documents.open = quoted > 0 && !terms;
    topic.hidden = wanted !== "" && !(terms || quoted || lower.length);
  }
  mark(document, ".empirical span");
  const shown = topics.filter((topic) => !topic.hidden).length;
  document.getElementById("found").textContent = wanted ? `In ${shown} of ${topics.length} topics` : "";
});
