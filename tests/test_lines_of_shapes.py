import numpy as np
import shapely

from crimetopics.geometry import lines_of


def test_lines_keep_each_shapes_area_holes_and_parts():
    frame = shapely.box(0, 0, 10, 10) - shapely.box(2, 2, 5, 5)
    squares = [shapely.box(0, 0, 2, 2, ccw=turn) for turn in (False, True)]
    polygons = [frame, shapely.Polygon(), *squares, frame.reverse() | shapely.box(20, 0, 22, 3)]
    bend = [[0, 0], [0, 1], [1, 1]]
    thin = [None, shapely.MultiLineString([bend, bend[::-1]]), shapely.Point(7, 8)]
    lines = lines_of(np.array([*polygons, *thin]))
    each = np.split(lines.points, lines.starts[1:])
    assert lines.owners.tolist() == [0, 0, 2, 3, 4, 4, 4, 6, 6, 7]

    areas = [(x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 for x, y in map(np.transpose, each[:7])]
    assert np.bincount(lines.owners[:7], areas).tolist() == [91, 0, 4, 4, 97]
    assert [line.tolist() for line in each[7:]] == [bend, bend[::-1], [[7, 8]]]
    assert lines_of(np.array([shapely.Polygon()])).points.shape == (0, 2)
