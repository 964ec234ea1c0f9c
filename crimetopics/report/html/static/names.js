// The names of the streets in view, main streets first, each where it has room.

const NAME = { height: 12, perLetter: 7, apart: 320, nearZoom: 14.5 };

/** Add labels to a layer. They keep off the `taken` bounds, and off each other. */
function drawNames(layer, taken) {
  const close = map.getZoom() >= NAME.nearZoom;
  const scale = map.getZoomScale(map.getZoom(), data.zoom);
  const corner = map.latLngToContainerPoint(toLatLng(0, 0));
  const view = L.bounds([NAME.height, NAME.height], map.getSize().subtract([NAME.height, NAME.height]));
  const [used, placed] = [new Set(), new Map()];
  const square = ({ x, y }, across = 0, down = 0) => `${Math.floor(x / NAME.height) + across} ${Math.floor(y / NAME.height) + down}`;
  // From afar, a few main streets say more than many.
  let left = (view.getSize().x * view.getSize().y) / (close ? 5000 : 22000);

  for (const [name, x0, y0, x1, y1] of data.streets[close ? "near" : "far"]) {
    if (left < 1) break;
    const ends = [L.point(x0, y0), L.point(x1, y1)].map((end) => end.multiplyBy(scale).add(corner));
    const [from, to] = L.LineUtil.clipSegment(...ends, view) || [];
    const width = NAME.perLetter * data.streets.names[name].length;
    if (!from || from.distanceTo(to) < 0.7 * width) continue;
    const direction = to.subtract(from).divideBy(from.distanceTo(to));
    for (const share of [0.5, 0.3, 0.7, 0.15, 0.85]) {
      const middle = from.add(to.subtract(from).multiplyBy(share));
      if (placed.get(name)?.some((other) => other.distanceTo(middle) < NAME.apart * (close ? 1 : 3))) continue;
      const points = [];
      for (let along = -width / 2; along <= width / 2 + 5; along += 6) points.push(middle.add(direction.multiplyBy(along)));
      if (points.some((point) => !view.contains(point) || used.has(square(point)) || taken.some((room) => room.pad(0.2).contains(point)))) continue;
      for (const point of points) for (const across of [-1, 0, 1]) for (const down of [-1, 0, 1]) used.add(square(point, across, down));
      placed.set(name, [...(placed.get(name) ?? []), middle]);
      const label = element("span", data.streets.names[name]);
      label.style.rotate = `${Math.atan(direction.y / direction.x)}rad`;
      const icon = L.divIcon({ html: label, className: "street-name", iconSize: [0, 0] });
      L.marker(map.containerPointToLatLng(middle), { icon, interactive: false, keyboard: false, zIndexOffset: -1000 }).addTo(layer);
      left -= 1;
      break;
    }
  }
}
