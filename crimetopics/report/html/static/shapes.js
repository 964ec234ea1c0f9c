"use strict";
// Up to hundreds of thousands of shapes on Leaflet, which would make an object of each. These are
// drawn on canvas tiles instead, so panning redraws nothing and no WebGL is needed.

// A polygon narrower than so many pixels is a speck. A tile with so many specks paints them itself.
const SPECK = 12;
const CROWD = 200;

/** Put an Int32Array in place of all that packing.py has packed, at any depth. */
async function unpack(record) {
  const within = Object.entries(record).filter(([, part]) => part instanceof Object && typeof part[0] !== "number");
  await Promise.all(within.map(async ([key, part]) => {
    if (!part.packed) return unpack(part);
    const text = atob(part.packed);
    const packed = new Uint8Array(text.length);
    for (let at = 0; at < text.length; at++) packed[at] = text.charCodeAt(at);
    const stream = new Response(packed).body.pipeThrough(new DecompressionStream("deflate"));
    const bytes = new Uint8Array(await new Response(stream).arrayBuffer());
    const size = bytes.length / 4;
    const numbers = (record[key] = new Int32Array(size));
    for (let at = 0; at < size; at++) {
      const number = bytes[at] | (bytes[size + at] << 8) | (bytes[2 * size + at] << 16) | (bytes[3 * size + at] << 24);
      numbers[at] = (number >>> 1) ^ -(number & 1);
    }
  }));
}

/** Where each of some runs starts, and where the last one ends. */
function startsOf(sizes) {
  const starts = new Int32Array(sizes.length + 1);
  for (let at = 0; at < sizes.length; at++) starts[at + 1] = starts[at] + sizes[at];
  return starts;
}

/** Shapes in pixels at the data's zoom. Each is a run of lines, and each line a run of points. */
class Shapes {
  constructor({ lines = [], sizes = [], back = [], across = [], down = [] } = {}) {
    const [firstLine, firstPoint] = [startsOf(lines), startsOf(sizes)];
    const [xs, ys, corners] = [back, back, across].map(({ length }) => new Int32Array(length));
    for (let at = 0, known = 0, x = 0, y = 0; at < back.length; at++) {
      if (back[at]) {
        x = xs[corners[known - back[at]]];
        y = ys[corners[known - back[at]]];
      } else {
        x += across[known];
        y += down[known];
        corners[known++] = at;
      }
      xs[at] = x;
      ys[at] = y;
    }
    const [all, lefts, tops, rights, bottoms] = Array.from({ length: 5 }, () => new Int32Array(lines.length));
    for (let index = 0; index < all.length; index++) {
      let left = 2 ** 29, top = left, right = -left, bottom = -left;
      for (let at = firstPoint[firstLine[index]]; at < firstPoint[firstLine[index + 1]]; at++) {
        left = Math.min(left, xs[at]);
        top = Math.min(top, ys[at]);
        right = Math.max(right, xs[at]);
        bottom = Math.max(bottom, ys[at]);
      }
      all[index] = index;
      lefts[index] = left;
      tops[index] = top;
      rights[index] = right;
      bottoms[index] = bottom;
    }
    Object.assign(this, { all, firstLine, firstPoint, xs, ys, lefts, tops, rights, bottoms });
  }

  box(index) {
    return { left: this.lefts[index], top: this.tops[index], right: this.rights[index], bottom: this.bottoms[index] };
  }

  /** Those of `chosen` whose boxes meet this one. */
  meeting({ left, top, right, bottom }, chosen = this.all) {
    const [{ lefts, tops, rights, bottoms }, found] = [this, []];
    for (let at = 0; at < chosen.length; at++) {
      const index = chosen[at];
      if (tops[index] <= bottom && bottoms[index] >= top && lefts[index] <= right && rights[index] >= left) found.push(index);
    }
    return found;
  }

  /** Whether a shape holds a point, by the even-odd rule. */
  holds(index, x, y) {
    const { xs, ys, firstLine, firstPoint } = this;
    let inside = false;
    for (let line = firstLine[index]; line < firstLine[index + 1]; line++) {
      for (let at = firstPoint[line] + 1; at < firstPoint[line + 1]; at++) {
        const y0 = ys[at - 1], y1 = ys[at];
        if (y0 > y !== y1 > y && x < xs[at - 1] + ((y - y0) * (xs[at] - xs[at - 1])) / (y1 - y0)) inside = !inside;
      }
    }
    return inside;
  }

  /** The shape that holds a point, or undefined. */
  at({ x, y }) {
    return this.meeting({ left: x, top: y, right: x, bottom: y }).find((index) => this.holds(index, x, y));
  }

  /** The shape whose line passes nearest to a point, if any is within reach. */
  near({ x, y }, reach) {
    const { xs, ys, firstLine, firstPoint } = this;
    let [best, least] = [undefined, reach];
    for (const index of this.meeting({ left: x - reach, top: y - reach, right: x + reach, bottom: y + reach })) {
      for (let line = firstLine[index]; line < firstLine[index + 1]; line++) {
        for (let at = firstPoint[line] + 1; at < firstPoint[line + 1]; at++) {
          const ends = [L.point(xs[at - 1], ys[at - 1]), L.point(xs[at], ys[at])];
          const distance = L.LineUtil.pointToSegmentDistance(L.point(x, y), ...ends);
          if (distance < least) [best, least] = [index, distance];
        }
      }
    }
    return best;
  }

  /** Add a shape to the path of a canvas whose corner is at x and y. */
  trace(index, pen, x, y, scale) {
    const { xs, ys, firstLine, firstPoint } = this;
    for (let line = firstLine[index]; line < firstLine[index + 1]; line++) {
      const first = firstPoint[line], end = firstPoint[line + 1];
      pen.moveTo((xs[first] - x) * scale, (ys[first] - y) * scale);
      // A lone point is a line to itself, which the round cap makes a dot.
      for (let at = Math.min(first + 1, end - 1); at < end; at++) pen.lineTo((xs[at] - x) * scale, (ys[at] - y) * scale);
    }
  }

  /** Make opaque the pixels of such a canvas's image whose middles a shape holds. */
  stamp(index, { data, width }, x, y, scale) {
    const left = Math.max(Math.round((this.lefts[index] - x) * scale), 0);
    const right = Math.min(Math.round((this.rights[index] - x) * scale), width);
    const bottom = Math.min(Math.round((this.bottoms[index] - y) * scale), width);
    for (let row = Math.max(Math.round((this.tops[index] - y) * scale), 0); row < bottom; row++) {
      for (let column = left; column < right; column++) {
        if (this.holds(index, x + (column + 0.5) / scale, y + (row + 0.5) / scale)) data[4 * (row * width + column) + 3] = 255;
      }
    }
  }
}

const stencil = document.createElement("canvas").getContext("2d", { willReadFrequently: true });

/** Fill a crowd of specks pixel by pixel, which as one path would take a browser seconds. Gives the other shapes. */
function fillSpecks(pen, shapes, seen, x, y, scale) {
  const { lefts, tops, rights, bottoms } = shapes;
  const widest = (SPECK * pen.canvas.width) / 256 / scale;
  const isSpeck = (index) => rights[index] - lefts[index] < widest && bottoms[index] - tops[index] < widest;
  const specks = seen.filter(isSpeck);
  if (specks.length < CROWD) return seen;
  const size = (stencil.canvas.width = stencil.canvas.height = pen.canvas.width);
  const image = new ImageData(size, size);
  for (const index of specks) shapes.stamp(index, image, x, y, scale);
  stencil.putImageData(image, 0, 0);
  Object.assign(stencil, { globalCompositeOperation: "source-in", fillStyle: pen.fillStyle }).fillRect(0, 0, size, size);
  pen.drawImage(stencil.canvas, 0, 0);
  return seen.filter((index) => !isSpeck(index));
}

/** Paints a list of {shapes, chosen, fill, stroke, width, alpha, nearOnly}, the first lowest. */
const Painting = L.GridLayer.extend({
  options: { noWrap: true, updateWhenZooming: false, maxZoom: 19 },

  initialize(data, options) {
    L.setOptions(this, options);
    this.data = data;
    this.coats = [];
    this.canvases = new Map();
    this.on("tileunload", ({ tile }) => this.canvases.delete(tile));
  },

  /** In place, because Leaflet's own redraw would flicker. */
  show(coats) {
    this.coats = coats;
    this.canvases.forEach((coords, canvas) => this.paint(canvas, coords));
  },

  createTile(coords) {
    const canvas = document.createElement("canvas");
    canvas.width = canvas.height = 256 * Math.min(Math.ceil(devicePixelRatio), 2);
    this.canvases.set(canvas, coords);
    this.paint(canvas, coords);
    return canvas;
  },

  paint(canvas, coords) {
    const pixel = 2 ** (this.data.zoom - coords.z);
    const x = coords.x * 256 * pixel - this.data.origin[0];
    const y = coords.y * 256 * pixel - this.data.origin[1];
    const [before, after] = [4 * pixel, 260 * pixel];
    const box = { left: x - before, top: y - before, right: x + after, bottom: y + after };
    const [pen, scale] = [canvas.getContext("2d"), canvas.width / 256 / pixel];
    pen.clearRect(0, 0, canvas.width, canvas.height);
    pen.lineJoin = pen.lineCap = "round";

    // From afar, bold lines would bury small shapes.
    const far = coords.z < 12;
    // Streets widen as they draw apart.
    const weight = far ? 0.6 : this.data.onStreets ? Math.min(1.35 ** (coords.z - 12), 2.5) : 1;
    for (const { shapes, chosen, fill, stroke, width = 1, alpha = 1, nearOnly } of this.coats) {
      if (far && nearOnly) continue;
      pen.globalAlpha = alpha;
      if (fill) pen.fillStyle = fill;
      const seen = shapes.meeting(box, chosen);
      pen.beginPath();
      for (const index of stroke ? seen : fillSpecks(pen, shapes, seen, x, y, scale)) shapes.trace(index, pen, x, y, scale);
      if (fill) pen.fill();
      if (stroke) {
        pen.strokeStyle = stroke;
        pen.lineWidth = (width * weight * canvas.width) / 256;
        pen.stroke();
      }
    }
  },
});
