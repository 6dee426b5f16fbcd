// Plots the fraction of the robot's recent moves that followed a shortest route to the goal.

import { formatCount } from "./dom.js";

const AVERAGED_MOVE_COUNT = 10;
const MIN_VISIBLE_MOVES = 40;
const MAX_VISIBLE_MOVES = 400;
const PLOT_SIZE = 100; // the width and height of the SVG's viewBox

export class LearningCurve {
  constructor(container) {
    this.container = container;
    this.reset();
  }

  reset() {
    Object.assign(this, { points: [], moveCount: 0, goalCount: 0 });
    this.#render();
  }

  /** Appends a move that ended in `cell`, which is a letter of the grid. */
  addMove(isProgress, cell) {
    const recent = [...this.points.slice(1 - AVERAGED_MOVE_COUNT), { isProgress }];
    const fraction = recent.filter((point) => point.isProgress).length / AVERAGED_MOVE_COUNT;
    const isGoal = cell === "G";
    this.points = [...this.points, { isProgress, fraction, isGoal }].slice(-MAX_VISIBLE_MOVES);
    this.moveCount += 1;
    this.goalCount += isGoal;
    this.#render();
  }

  #render() {
    const { points, moveCount, goalCount } = this;
    const query = (selector) => this.container.querySelector(selector);
    const visibleCount = Math.max(MIN_VISIBLE_MOVES, points.length);
    const formatPoint = ({ fraction }, index) =>
      `${(PLOT_SIZE * (index + 1)) / visibleCount},${PLOT_SIZE * (1 - fraction)}`;
    query(".curve").setAttribute("points", points.map(formatPoint).join(" "));
    const formatGoal = (point, index) => (point.isGoal ? `M${formatPoint(point, index)}h0` : "");
    query(".goals").setAttribute("d", points.map(formatGoal).join(""));
    query(".first-move").textContent = moveCount - points.length;
    query(".last-move").textContent = formatCount(moveCount - points.length + visibleCount, "move");
    query(".summary").textContent = `${formatCount(goalCount, "charge")} in ${formatCount(moveCount, "move")}`;
  }
}
