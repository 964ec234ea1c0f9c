// The forecast's map: its layers, slider, legend, labels and details.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("map-data").textContent);
const COLOURS = { hotspot: "#0033a0", explored: "#00a06a", rising: "#b34700", cooling: "#0072b2" };
const ARROWS = { rising: "▲", cooling: "▼" };
const MOST_PINS = { hotspots: 20, changes: 60 };

// All are Shapes, once the data is unpacked.
let cells, outline, backdrop;
const places = {};
const state = { exploring: false, selected: null };
const layer = () => data.layers[byId("layer").value];
const ticked = (name) => Boolean(byId(`show-${name}`)?.checked);

const map = L.map("map", {
  attributionControl: false,
  fadeAnimation: false,
  scrollWheelZoom: false,
  zoomSnap: 0.25,
  maxZoom: 19,
});
// Until the reader takes hold of the map, the wheel scrolls the page past it.
map.on("mousedown focus", () => map.scrollWheelZoom.enable());
map.on("blur", () => map.scrollWheelZoom.disable());
const toLatLng = (x, y) => map.unproject(L.point(x, y).add(data.origin), data.zoom);
const boundsOf = (box) => L.latLngBounds(toLatLng(box.left, box.top), toLatLng(box.right, box.bottom));
const showAll = () => map.fitBounds(boundsOf(outline.box(0)), { padding: [6, 6], animate: false });

const shading = new Painting(data, { zIndex: 2 }).addTo(map);
const lines = new Painting(data, { zIndex: 3 }).addTo(map);
const marks = new Painting(data, { zIndex: 4 }).addTo(map);
const pins = L.layerGroup().addTo(map);
const legend = element("div", "", "legend");
Object.assign(L.control({ position: "bottomright" }), { onAdd: () => legend }).addTo(map);
L.control.scale().addTo(map);

/** Text is only ever set as text, so nothing in the data can become markup. */
function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** How to colour some cells or places: a polygon is filled, and a street is drawn so wide. */
function coloured(colour, width) {
  return data.onStreets ? { stroke: colour, width } : { fill: colour };
}

function drawShading() {
  const { colours, widths } = layer();
  // Rising and cooling places lie on the first layer, in grey.
  const shades = layer().shades ?? data.layers[0].shades;
  const coats = colours.map((colour, index) => ({ shapes: cells, chosen: [], ...coloured(colour, widths[index]) }));
  shades.codes.forEach((code, cell) => coats[shades.classes[code]].chosen.push(cell));
  // The lightest colour lies under all, or the background would show between the classes.
  if (data.onStreets) coats.unshift({ shapes: outline, fill: "#fff" });
  else coats[0] = { shapes: outline, fill: colours[0] };
  shading.show(coats);
}

function drawLines() {
  lines.show([
    ticked("backdrop") && { shapes: backdrop, stroke: "#3d4652", width: data.onStreets ? 0.4 : 0.9, alpha: 0.55 },
    ticked("districts") && { shapes: places.districts, stroke: "#39424e", width: 1.5, alpha: 0.8 },
    { shapes: outline, stroke: "#566170", width: 1.2 },
  ].filter(Boolean));
}

function exploredCells() {
  const stop = byId("coverage").valueAsNumber;
  const explored = [];
  data.firstStop.forEach((first, cell) => first <= stop && explored.push(cell));
  return explored;
}

function drawMarks() {
  const coats = [];
  if (state.exploring) {
    coats.push({ shapes: cells, chosen: exploredCells(), ...coloured(COLOURS.explored, 3), alpha: 0.85 });
  }
  for (const trend of layer().changes ? Object.keys(ARROWS) : []) {
    const chosen = places.changes.all.filter((index) => data.changes.labels[index] === trend);
    coats.push({ shapes: places.changes, chosen, stroke: COLOURS[trend], ...coloured(COLOURS[trend], 3), alpha: 0.75 });
  }
  if (ticked("hotspots")) {
    coats.push(
      { shapes: places.hotspots, stroke: "#fff", width: data.onStreets ? 5.5 : 4.5, alpha: 0.8, nearOnly: true },
      { shapes: places.hotspots, stroke: COLOURS.hotspot, width: data.onStreets ? 3.5 : 2 },
    );
  }
  if (state.selected) {
    coats.push({ ...state.selected, stroke: "#fff", width: 6 }, { ...state.selected, stroke: "#000", width: 3 });
  }
  marks.show(coats);
}

function drawLegend() {
  const { name, unit, colours, labels, changes } = layer();
  const key = (text, style) => {
    const [row, swatch] = [element("div", text), element("i", "")];
    Object.assign(swatch.style, style);
    row.prepend(swatch);
    return row;
  };
  legend.replaceChildren(
    element("b", name),
    element("div", unit),
    ...labels.map((label, index) => key(label, { background: colours[index] })).reverse(),
  );
  if (ticked("hotspots")) legend.append(key("Hotspot", data.onStreets ? { background: COLOURS.hotspot } : { border: `2px solid ${COLOURS.hotspot}` }));
  if (state.exploring) legend.append(key(`Densest ${data.onStreets ? "streets" : "area"}`, { background: COLOURS.explored }));
  if (changes) {
    legend.append(key("▲ Rising", { background: COLOURS.rising }), key("▼ Cooling", { background: COLOURS.cooling }));
  }
}

/** Leaflet lets Tab reach a marker, but leaves it nameless and deaf to keys. */
function wire(pin, kind, index) {
  const template = byId(`${kind}-${index}`).content;
  const name = ["p", "h3"].map((part) => template.querySelector(part).textContent.trim()).join(": ");
  const icon = Object.assign(pin.getElement(), { id: `pin-${kind}-${index}`, title: name });
  icon.setAttribute("aria-label", name);
  icon.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    select(kind, index);
  });
  pin.on("click", () => select(kind, index));
}

/** Label the first places in view that have room, and then the districts and streets that still do. */
function drawPins() {
  const focused = document.activeElement.closest(".pin")?.id;
  pins.clearLayers();
  const [view, taken] = [L.bounds([0, 0], map.getSize()), []];
  const place = (point, text, className, size, anchor, options) => {
    const latLng = toLatLng(...point);
    const corner = map.latLngToContainerPoint(latLng).subtract(anchor);
    const room = L.bounds(corner, corner.add(size));
    if (!view.contains(room) || taken.some((other) => other.overlaps(room))) return null;
    taken.push(room);
    const icon = L.divIcon({ html: element("span", text), className, iconSize: size, iconAnchor: anchor });
    return L.marker(latLng, { icon, ...options }).addTo(pins);
  };
  const kind = layer().changes ? "changes" : "hotspots";
  if (kind === "changes" || ticked("hotspots")) {
    const bounds = map.getBounds();
    const seen = places[kind].all.filter((index) => bounds.contains(toLatLng(...data[kind].points[index])));
    for (const index of seen.slice(0, MOST_PINS[kind])) {
      const label = data[kind].labels[index];
      const [text, look] = kind === "changes" ? [ARROWS[label], `pin ${label}`] : [label, "pin"];
      const size = [Math.max(22, 8 + 7 * text.length), 22];
      const pin = place(data[kind].points[index], text, look, size, [-2, 24], { autoPanOnFocus: false });
      if (pin) wire(pin, kind, index);
    }
  }
  for (const [index, name] of ticked("districts") ? data.districts.labels.entries() : []) {
    const options = { interactive: false, keyboard: false };
    place(data.districts.points[index], name, "district-name", [76, 24], [38, 12], options);
  }
  if (ticked("names")) {
    const [frame, box] = [byId("map"), legend].map((part) => part.getBoundingClientRect());
    drawNames(pins, [...taken, L.bounds([box.left - frame.left, box.top - frame.top], map.getSize())]);
  }
  if (focused) (byId(focused) ?? byId("map")).focus({ preventScroll: true });
}

function describeCoverage() {
  const stop = state.exploring ? data.stops[byId("coverage").value] : data.issued;
  byId("coverage-label").textContent = stop.label;
  byId("coverage").setAttribute("aria-valuetext", stop.label);
  byId("coverage-text").textContent = state.exploring
    ? `The densest ${stop.label} is ${stop.text}. The list still shows the issued hotspots.`
    : `As issued: ${stop.text}.`;
  byId("issued").hidden = !state.exploring;
}

/** A chance, given in percent, is never rounded to a certainty. */
function chanceOf(percent) {
  return percent < 1 ? "under 1%" : percent > 99 ? "over 99%" : `${Math.round(percent)}%`;
}

function describeCell(cell) {
  const amount = (value) => value.toLocaleString("en-GB", value < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });
  const valueOf = ({ values, codes }) => values[codes[cell]];
  const { expected, lower, upper, chance } = data.columns;
  const facts = [
    ["Incidents expected", `${amount(valueOf(expected))} (likely ${valueOf(lower)} to ${valueOf(upper)})`],
    ["Chance of any", chanceOf(valueOf(chance))],
    ...data.layers
      .filter((one, index) => one.shades && (index < 3 || one === layer()))
      .map(({ name, unit, shades }) => [name, unit === "%" ? chanceOf(valueOf(shades)) : amount(valueOf(shades)) + unit.replace(/^\w/, " $&")]),
  ];
  const list = element("dl", "", "facts");
  for (const [name, text] of facts) list.append(element("dt", name), element("dd", text));
  const pooled = element("p", "To hide small counts, it shares one forecast with quiet places nearby.", "note");
  const street = data.streets.names[data.cellStreets[cell]];
  const name = data.onStreets ? `${street || "Unnamed street"} (segment ${cell})` : `Cell ${cell}`;
  return [element("h3", name), list, ...(data.pooled[cell] ? [pooled] : [])];
}

/** Show the details of a place, of a cell, or of both. */
function select(kind, index, cell) {
  const template = byId(`${kind}-${index}`);
  byId("place").replaceChildren(...(template ? [template.content.cloneNode(true)] : []));
  byId("cell").replaceChildren(...(cell === undefined ? [] : describeCell(cell)));
  state.selected = template ? { shapes: places[kind], chosen: [index] } : { shapes: cells, chosen: [cell] };
  drawMarks();
}

/** Go to a place that was chosen in a list. */
function visit(kind, index) {
  if (kind !== "districts" && layer().changes !== (kind === "changes")) {
    byId("layer").value = data.layers.findIndex((one) => one.changes === (kind === "changes"));
    drawShading();
    drawLegend();
  }
  map.fitBounds(boundsOf(places[kind].box(index)), { padding: [40, 40], maxZoom: data.streets.near.length ? 16.5 : 15, animate: false });
  select(kind, index);
  byId("map").scrollIntoView({ block: "nearest" });
}

function refresh() {
  drawMarks();
  drawLegend();
  drawPins();
  describeCoverage();
}

function selectAt({ latlng }) {
  const point = map.project(latlng, data.zoom).subtract(data.origin);
  // A finger cannot hit a line exactly.
  const under = (shapes) => (data.onStreets ? shapes.near(point, 14 * map.getZoomScale(data.zoom)) : shapes.at(point));
  const cell = under(cells);
  if (cell === undefined) return;
  const kinds = [layer().changes && "changes", ticked("hotspots") && "hotspots"].filter(Boolean);
  const kind = kinds.find((one) => under(places[one]) !== undefined);
  select(kind, kind && under(places[kind]), cell);
}

function listen() {
  map.on("moveend", drawPins);
  map.on("click", selectAt);
  L.DomEvent.disableClickPropagation(legend);
  byId("controls").addEventListener("input", ({ target }) => {
    if (target.id === "layer") drawShading();
    else if (target.id === "coverage") state.exploring = !data.issued.densest || target.valueAsNumber !== data.issued.stop;
    else drawLines();
    refresh();
  });
  byId("issued").addEventListener("click", () => {
    byId("coverage").value = data.issued.stop;
    state.exploring = false;
    refresh();
  });
  byId("whole").addEventListener("click", showAll);
  document.addEventListener("click", ({ target }) => {
    const [kind, index] = target.closest("[data-place]")?.dataset.place.split("-") ?? [];
    if (kind) visit(kind, Number(index));
  });
}

function addTiles({ url, credit }) {
  // The page's origin, and never its path. A page that was opened from a file has none to send.
  const tiles = L.tileLayer(url, { maxZoom: 19, zIndex: 1, referrerPolicy: "origin" });
  const corner = element("div", credit, "leaflet-control-attribution");
  Object.assign(L.control({ position: "topright" }), { onAdd: () => corner }).addTo(map);
  let [arrived, failed] = [false, false];
  const show = () => {
    const missing = failed && !arrived;
    byId("tiles-missing").hidden = !(missing && ticked("tiles"));
    corner.hidden = missing || !ticked("tiles");
    shading.setOpacity(corner.hidden ? 1 : 0.6);
  };
  tiles.on("tileload tileerror", ({ type }) => {
    if (type === "tileload") arrived = true;
    else failed = true;
    show();
  });
  const toggle = () => {
    if (ticked("tiles")) tiles.addTo(map);
    else tiles.remove();
    show();
  };
  byId("show-tiles").addEventListener("input", toggle);
  toggle();
}

if (data.tiles?.needs_referer && !location.protocol.startsWith("http")) {
  byId("show-tiles").closest("label").hidden = byId("told").hidden = true;
  byId("tiles-barred").hidden = false;
} else if (data.tiles) addTiles(data.tiles);

const ready = unpack(data).then(() => {
  [cells, outline, backdrop] = [data.cells, data.outline, data.backdrop ?? {}].map((packed) => new Shapes(packed));
  for (const kind of ["hotspots", "changes", "districts"]) places[kind] = new Shapes(data[kind]?.shapes);
  // The reader may have moved the slider already.
  state.exploring = byId("coverage").valueAsNumber !== data.issued.stop;
  showAll();
  drawShading();
  drawLines();
  refresh();
  listen();
});
