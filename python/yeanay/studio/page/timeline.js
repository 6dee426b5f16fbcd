// Draws utterances, pitch and level in three tracks on a shared, scrolling time axis.

import { getLabelStyle } from "./dom.js";

const AXIS_WIDTH = 58; // in CSS pixels
const PIXELS_PER_SECOND = 70;
const MIN_VISIBLE_SECONDS = 5;
const MAX_PITCH_STEP_OCTAVES = 0.4; // a larger step between two points breaks the pitch curve
const PITCH_RANGE_HZ = [60, 600];
const MIN_LEVEL_DB = -70;
const STOP_SYMBOL = "■";
const LABEL_SYMBOLS = { positive: "+", negative: "−", neutral: "=", other: "?" };

const toOctaves = (hertz) => Math.log2(hertz / PITCH_RANGE_HZ[0]);
const interpolate = (from, to, fraction) => from + (to - from) * Math.min(1, Math.max(0, fraction));

export class Timeline {
  points = []; // [time in seconds, level in dBFS, pitch in Hz], sorted by time
  events = [];
  startTime = 0;
  duration; // of a file, in seconds; undefined for the microphone
  playhead; // the playback position of a file, in seconds

  constructor(canvas) {
    this.canvas = canvas;
    this.context = canvas.getContext("2d");
    new ResizeObserver(() => this.requestRedraw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.requestRedraw();
  }

  /** The duration that fits in the canvas at `PIXELS_PER_SECOND`, limited to that of a file. */
  get visibleSeconds() {
    const plotWidth = this.canvas.clientWidth - AXIS_WIDTH;
    const maxSeconds = Math.max(MIN_VISIBLE_SECONDS, plotWidth / PIXELS_PER_SECOND);
    return Math.min(maxSeconds, this.duration ?? maxSeconds);
  }

  getTimeAt(x) {
    return this.startTime + ((x - AXIS_WIDTH) / (this.canvas.clientWidth - AXIS_WIDTH)) * this.visibleSeconds;
  }

  /** Schedules a repaint for the next animation frame. Calls before that frame are coalesced. */
  requestRedraw() {
    this.frameRequest ??= requestAnimationFrame(() => {
      this.frameRequest = undefined;
      if (this.canvas.clientWidth) this.#paint();
    });
  }

  #paint() {
    const { canvas, context, visibleSeconds } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    const style = getComputedStyle(canvas);
    this.getColour = (name) => style.getPropertyValue(`--${name}`);
    this.getFont = (weight) => `${weight} 12px ${style.fontFamily}`;
    const endTime = this.duration ?? this.points.at(-1)?.[0] ?? 0;
    const centreTime = this.playhead ?? endTime;
    this.startTime = Math.max(0, Math.min(endTime - visibleSeconds, centreTime - visibleSeconds / 2));

    const bottom = height - 22;
    const [pitchTop, pitchBottom, levelTop] = [52, bottom - 92, bottom - 66];
    const scale = {
      width,
      bottom,
      x: (time) => AXIS_WIDTH + ((time - this.startTime) / visibleSeconds) * (width - AXIS_WIDTH),
      pitch: (hertz) =>
        interpolate(pitchBottom, pitchTop, toOctaves(hertz) / toOctaves(PITCH_RANGE_HZ[1])),
      level: (decibels) => interpolate(levelTop, bottom, decibels / MIN_LEVEL_DB),
    };
    context.textBaseline = "middle";
    this.#paintAxes(scale, { events: 16, pitch: pitchTop - 4, level: levelTop - 4 });
    context.beginPath();
    context.rect(AXIS_WIDTH, 0, width, height);
    context.clip();
    const isVisible = (start, end) => end >= this.startTime && start <= this.startTime + visibleSeconds;
    for (const event of this.events) {
      if (isVisible(event.start, event.end)) this.#paintEvent(scale, event);
    }
    this.#paintCurves(scale, this.points.filter(([time]) => isVisible(time, time)));
    context.fillStyle = this.getColour("text");
    if (this.playhead !== undefined) context.fillRect(scale.x(this.playhead), 0, 2, bottom);
  }

  #paintAxes({ x, pitch, level, width, bottom }, titlePositions) {
    const { context } = this;
    const drawGridLine = (text, y) => {
      context.fillStyle = this.getColour("line");
      context.fillRect(AXIS_WIDTH, Math.round(y), width, 1);
      context.fillStyle = this.getColour("secondary");
      context.fillText(text, AXIS_WIDTH - 6, y);
    };
    context.textAlign = "right";
    context.font = this.getFont(700);
    context.fillStyle = this.getColour("text");
    for (const [title, y] of Object.entries(titlePositions)) context.fillText(title, AXIS_WIDTH - 6, y);
    context.font = this.getFont(400);
    for (const hertz of [100, 200, 400]) drawGridLine(`${hertz} Hz`, pitch(hertz));
    for (const decibels of [20, 50]) drawGridLine(`−${decibels} dB`, level(-decibels));
    drawGridLine("", bottom);
    context.textAlign = "center";
    for (let second = Math.ceil(this.startTime); x(second) < width - 18; second++) {
      context.fillRect(x(second), bottom, 1, 4);
      context.fillText(`${second} s`, x(second), bottom + 14);
    }
  }

  #paintEvent({ x, bottom }, { start, end, label, correctedLabel, is_stop: isStop }) {
    const { context } = this;
    const [left, width, displayedLabel] = [x(start), x(end) - x(start), correctedLabel ?? label];
    context.fillStyle = this.getColour(getLabelStyle(displayedLabel));
    context.globalAlpha = 0.1;
    context.fillRect(left, 16, width, bottom - 16);
    context.globalAlpha = 1;
    context.beginPath();
    context.roundRect(left, 3, width, 26, 7);
    context.fill();
    context.font = this.getFont(700);
    context.fillStyle = this.getColour("card");
    const symbol = isStop ? STOP_SYMBOL : LABEL_SYMBOLS[getLabelStyle(displayedLabel)];
    const text = `${symbol} ${isStop ? "stop" : displayedLabel}`;
    const isWideEnough = context.measureText(text).width + 6 < width;
    context.fillText(isWideEnough ? text : symbol, left + width / 2, 17);
  }

  #paintCurves({ x, pitch, level, bottom }, points) {
    const { context } = this;
    if (!points.length) return;
    context.fillStyle = this.getColour("secondary");
    context.beginPath();
    context.moveTo(x(points[0][0]), bottom);
    for (const [time, decibels] of points) context.lineTo(x(time), level(decibels));
    context.lineTo(x(points.at(-1)[0]), bottom);
    context.globalAlpha = 0.6;
    context.fill();
    context.globalAlpha = 1;

    Object.assign(context, { lineWidth: 2.5, lineCap: "round", lineJoin: "round" });
    context.strokeStyle = this.getColour("pitch");
    context.beginPath();
    let previousHertz = 0;
    for (const [time, , hertz] of points) {
      const isContinuous = Math.abs(Math.log2(hertz / previousHertz)) < MAX_PITCH_STEP_OCTAVES;
      if (hertz) context[isContinuous ? "lineTo" : "moveTo"](x(time), pitch(hertz));
      previousHertz = hertz;
    }
    context.stroke();
  }
}
