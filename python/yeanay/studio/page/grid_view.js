// Draws the Train mode's grid, the robot, and an arrow for the predicted reward of each move.

import { createElement, createIcon } from "./dom.js";

export const MOVE_NAMES = ["left", "down", "right", "up"]; // indexed by FrozenLake's actions
const MOVE_OFFSETS = ["-25% 0", "0 25%", "25% 0", "0 -25%"];
const CELL_ICONS = { H: "puddle", G: "charger" };

export class GridView {
  constructor(container) {
    this.container = container;
  }

  reset({ grid, state, predictions }) {
    this.cells = [...grid.join("")];
    this.columnCount = grid[0].length;
    this.arrows = this.cells.map((cell) =>
      cell in CELL_ICONS
        ? []
        : MOVE_NAMES.map((name) => createElement("span", { className: `arrow ${name}` })),
    );
    const createCell = (cell, index) => {
      const children = cell in CELL_ICONS ? [createIcon(CELL_ICONS[cell])] : this.arrows[index];
      return createElement("div", { className: `cell ${CELL_ICONS[cell] ?? ""}` }, ...children);
    };
    this.robot = createElement("div", { className: "grid-robot" });
    this.robot.append(createElement("img", { src: "logo.svg", alt: "" }));
    this.container.style.setProperty("--column-count", this.columnCount);
    this.container.replaceChildren(...this.cells.map(createCell), this.robot);
    this.moveRobot(state);
    this.showPredictions(predictions);
  }

  /** Returns FrozenLake's letter for the cell of `state`. */
  getCell(state) {
    return this.cells[state];
  }

  /** Moves the robot to `state`. If `action` leaves it in its cell, it bounces off the wall. */
  moveRobot(state, action) {
    if (state === this.state && action !== undefined) {
      const keyframes = { translate: ["0 0", MOVE_OFFSETS[action], "0 0"] };
      this.robot.firstChild.animate(keyframes, 300);
    }
    this.state = state;
    const [row, column] = [Math.floor(state / this.columnCount), state % this.columnCount];
    this.robot.style.translate = `${100 * column}% ${100 * row}%`;
    this.container.ariaLabel = `The robot is in row ${row + 1}, column ${column + 1}`;
  }

  showPredictions(predictions) {
    this.arrows.forEach((arrows, state) =>
      arrows.forEach((arrow, action) => {
        const reward = predictions[state][action];
        arrow.dataset.sign = Math.sign(reward);
        arrow.style.setProperty("--magnitude", Math.min(1, Math.abs(reward)));
      }),
    );
  }

  /** Circles the arrows of the moves that the latest feedback was assigned to. */
  showCredits(credits, reward) {
    for (const arrow of this.arrows.flat()) delete arrow.dataset.credit;
    for (const { state, action } of credits) this.arrows[state][action].dataset.credit = reward;
  }
}
