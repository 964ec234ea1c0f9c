// What every search box means by a match: whole words in the order typed, in any case or accents.

const segmenter = new Intl.Segmenter("en", { granularity: "word" });
const segmented = new Map();

/** A text's words with a space at each side, so that one holds another only by whole words. */
function wordsOf(text) {
  if (segmented.has(text)) return segmented.get(text);
  const plain = text.normalize("NFKD").replace(/[\u0300-\u036f'’]/g, "").toLowerCase();
  const words = [...segmenter.segment(plain)].filter((part) => part.isWordLike);
  return segmented.set(text, ` ${words.map((part) => `${part.segment} `).join("")}`).get(text);
}

/** Filter now, at each change, and after Back, when the browser refills the controls unannounced. */
function keepFiltered(controls, filter) {
  controls.addEventListener("input", filter);
  addEventListener("pageshow", () => setTimeout(filter));
  filter();
}
