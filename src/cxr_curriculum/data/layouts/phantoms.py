"""Draws chest phantoms. The findings are far bolder than in life, so that a frozen ImageNet encoder sees them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

Side = Literal["left", "right"]

AIR, LUNG, RIB, TISSUE, HEART, FLUID, BONE, METAL = 8, 35, 62, 125, 195, 205, 165, 255
LUNG_TOP, LUNG_BASE = 0.17, 0.83


@dataclass(frozen=True)
class Findings:
    large_heart: bool = False
    effusion: Side | None = None
    nodule: Side | None = None
    tube: bool = False


class _Canvas:
    """Coordinates run from 0 to 1. Each canvas shifts and stretches them, as build and posture do."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.image = Image.new("L", (256, int(rng.integers(256, 289))), AIR)
        self.pen = ImageDraw.Draw(self.image)
        self.scale, self.shift = rng.uniform(0.93, 1.04, 2), rng.uniform(-0.02, 0.02, 2)

    def at(self, x: float, y: float) -> tuple[float, float]:
        across, down = ((np.array([x, y]) - 0.5) * self.scale + 0.5 + self.shift) * self.image.size
        return across, down

    def box(self, x: float, y: float, across: float, down: float) -> list[tuple[float, float]]:
        return [self.at(x - across, y - down), self.at(x + across, y + down)]

    def oval(self, x: float, y: float, across: float, down: float, grey: int) -> None:
        self.pen.ellipse(self.box(x, y, across, down), fill=grey)

    def line(self, points: list[tuple[float, float]], width: int, grey: int) -> None:
        self.pen.line([self.at(*point) for point in points], fill=grey, width=width, joint="curve")

    def lung(self, x: float, across: float, ribs: int) -> None:
        self.oval(x, (LUNG_TOP + LUNG_BASE) / 2, across, (LUNG_BASE - LUNG_TOP) / 2, LUNG)
        for y in np.linspace(0.33, 0.72, ribs):
            self.pen.arc(self.box(x, y, across * 0.85, 0.05), 190, 350, fill=RIB, width=4)

    def effusion(self, x: float, across: float, level: float) -> None:
        """Fluid fills the lung from below, and climbs its walls in a meniscus."""
        meniscus = [(x + across * u, level - 0.06 * u**2) for u in np.linspace(-1, 1, 15)]
        outline = [*meniscus, (x + across, LUNG_BASE + 0.03), (x - across, LUNG_BASE + 0.03)]
        self.pen.polygon([self.at(*point) for point in outline], fill=FLUID)

    def nodule(self, x: float, rng: np.random.Generator) -> None:
        radius = rng.uniform(0.055, 0.07)
        self.oval(x + rng.uniform(-0.015, 0.015), rng.uniform(0.31, 0.38), radius, radius, 240)

    def tube(self, x: float, rng: np.random.Generator) -> None:
        bend = rng.choice([-1, 1]) * rng.uniform(0.12, 0.22)
        course = [(x + bend * (1 - u) ** 3, 0.02 + 0.46 * u) for u in np.linspace(0, 1, 12)]
        self.line(course, 15, METAL)
        self.line(course, 5, AIR)

    def exposed(self, rng: np.random.Generator) -> np.ndarray:
        """The finished picture, with a random tilt, blur, exposure and noise."""
        image = self.image.rotate(rng.uniform(-3, 3), Image.Resampling.BILINEAR, fillcolor=AIR)
        brightness = (np.asarray(image.filter(ImageFilter.GaussianBlur(1.2))) / 255) ** rng.uniform(0.88, 1.12)
        return np.clip(brightness + rng.normal(0, 0.006, brightness.shape), 0, 1)


def draw_frontal(findings: Findings, rng: np.random.Generator) -> np.ndarray:
    """A frontal view, as brightness from 0 to 1. The patient's left is on the image's right."""
    canvas = _Canvas(rng)
    canvas.pen.rounded_rectangle(canvas.box(0.5, 0.62, 0.46, 0.53), radius=55, fill=TISSUE)
    canvas.line([(0.5, -0.1), (0.5, 0.15)], 56, TISSUE)
    centres, across, ribs = {"right": 0.285, "left": 0.715}, rng.uniform(0.155, 0.175), int(rng.integers(5, 8))
    for x in centres.values():
        canvas.lung(x, across, ribs)
    canvas.line([(0.5, -0.1), (0.5, 1.1)], 18, BONE)
    if findings.large_heart:
        canvas.oval(0.53, 0.65, rng.uniform(0.27, 0.31), rng.uniform(0.19, 0.21), HEART)
    else:
        canvas.oval(0.53, 0.66, rng.uniform(0.085, 0.105), rng.uniform(0.10, 0.12), HEART)
    if findings.effusion:
        canvas.effusion(centres[findings.effusion], across, rng.uniform(0.52, 0.58))
    if findings.nodule:
        canvas.nodule(centres[findings.nodule], rng)
    if findings.tube:
        canvas.tube(0.5, rng)
    return canvas.exposed(rng)


def draw_lateral(findings: Findings, rng: np.random.Generator) -> np.ndarray:
    canvas = _Canvas(rng)
    canvas.pen.rounded_rectangle(canvas.box(0.46, 0.62, 0.38, 0.53), radius=75, fill=TISSUE)
    canvas.line([(0.58, -0.1), (0.6, 0.15)], 56, TISSUE)
    across = rng.uniform(0.25, 0.28)
    canvas.lung(0.42, across, int(rng.integers(5, 8)))
    canvas.line([(0.66, -0.1), (0.72, 0.2), (0.77, 0.5), (0.73, 1.1)], 22, BONE)
    if findings.large_heart:
        canvas.oval(0.35, 0.65, rng.uniform(0.21, 0.24), rng.uniform(0.18, 0.2), HEART)
    else:
        canvas.oval(0.27, 0.66, rng.uniform(0.08, 0.1), rng.uniform(0.09, 0.11), HEART)
    if findings.effusion:
        canvas.effusion(0.53, 0.18, rng.uniform(0.54, 0.6))
    if findings.nodule:
        canvas.nodule(0.35, rng)
    if findings.tube:
        canvas.tube(0.54, rng)
    return canvas.exposed(rng)
