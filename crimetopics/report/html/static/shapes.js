"use strict";
// Tens of thousands of shapes on Leaflet, which would make an object of each. These are drawn on
// canvas tiles instead, so panning redraws nothing and no WebGL is needed.

/** Shapes in pixels at the data's zoom. Each is a list of lines, given as a start and steps. */
class Shapes {
  constructor(traced) {
    this.lines = traced;
    this.all = traced.map((_, index) => index);
    this.boxes = traced.map((lines) => {
      let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
      for (const line of lines) {
        for (let at = 0; at < line.length; at += 2) {
          const x = (line[at] += at ? line[at - 2] : 0);
          const y = (line[at + 1] += at ? line[at - 1] : 0);
          left = Math.min(left, x);
          top = Math.min(top, y);
          right = Math.max(right, x);
          bottom = Math.max(bottom, y);
        }
      }
      return { left, top, right, bottom };
    });
  }

  /** Those of `chosen` whose boxes meet this one. */
  meeting(box, chosen = this.all) {
    return chosen.filter((index) => {
      const { left, top, right, bottom } = this.boxes[index];
      return left <= box.right && right >= box.left && top <= box.bottom && bottom >= box.top;
    });
  }

  /** The shape that holds a point, by the even-odd rule, or undefined. */
  at({ x, y }) {
    return this.meeting({ left: x, top: y, right: x, bottom: y }).find((index) => {
      let inside = false;
      for (const line of this.lines[index]) {
        for (let at = 2; at < line.length; at += 2) {
          const [x0, y0, x1, y1] = line.slice(at - 2, at + 2);
          if (y0 > y !== y1 > y && x < x0 + ((y - y0) * (x1 - x0)) / (y1 - y0)) inside = !inside;
        }
      }
      return inside;
    });
  }

  /** The shape whose line passes nearest to a point, if any is within reach. */
  near({ x, y }, reach) {
    let [best, least] = [undefined, reach];
    for (const index of this.meeting({ left: x - reach, top: y - reach, right: x + reach, bottom: y + reach })) {
      for (const line of this.lines[index]) {
        for (let at = 2; at < line.length; at += 2) {
          const ends = [L.point(line[at - 2], line[at - 1]), L.point(line[at], line[at + 1])];
          const distance = L.LineUtil.pointToSegmentDistance(L.point(x, y), ...ends);
          if (distance < least) [best, least] = [index, distance];
        }
      }
    }
    return best;
  }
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
      pen.beginPath();
      for (const index of shapes.meeting(box, chosen)) {
        for (const line of shapes.lines[index]) {
          pen.moveTo((line[0] - x) * scale, (line[1] - y) * scale);
          // A lone point is a line to itself, which the round cap makes a dot.
          for (let at = line.length > 2 ? 2 : 0; at < line.length; at += 2) {
            pen.lineTo((line[at] - x) * scale, (line[at + 1] - y) * scale);
          }
        }
      }
      pen.globalAlpha = alpha;
      if (fill) {
        pen.fillStyle = fill;
        pen.fill();
      }
      if (stroke) {
        pen.strokeStyle = stroke;
        pen.lineWidth = (width * weight * canvas.width) / 256;
        pen.stroke();
      }
    }
  },
});
