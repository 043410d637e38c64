// Draws each chart for the page's theme, width and dates, and reads it off at one date.

const DAY = 86_400_000, YEAR = 365.25 * DAY;
const NARROWEST_LABELLED_CELL = 38;  // pixels
const root = document.documentElement;
const embedded = id => JSON.parse(document.getElementById(id).textContent);
const darkColours = embedded("dark-colours");
const arrays = embedded("arrays").map(([size, text]) => {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return size === 4 ? new Float32Array(bytes.buffer) : new Float64Array(bytes.buffer);
});

// Plotly would shift a number to the reader's time zone, so it is given dates as text.
const dateText = time => new Date(time).toISOString().slice(0, -1).replace("T", " ").replace(/( 00:00)?(:00)?\.000$/, "");
const dateTexts = new Map();
function asDates(times) {
  if (!dateTexts.has(times)) dateTexts.set(times, Array.from(times, dateText));
  return dateTexts.get(times);
}

function unpacked(key, value) {
  if (value?.array_number === undefined) return value;
  const values = arrays[value.array_number], [rows, columns] = value.shape;
  if (!columns) return values;
  return Array.from({ length: rows }, (_, row) => [...values.subarray(row * columns, (row + 1) * columns)]);
}

function darkened(value, isColour = false) {
  if (typeof value === "string" && isColour) {
    return darkColours[value] ?? value.replace(/^rgba\(\d+,\d+,\d+/, start => darkColours[start] ?? start);
  }
  if (Array.isArray(value)) return value.map(item => darkened(item, isColour));
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, darkened(item, /color(s|way|scale)?$/.test(key))]));
}

// The first place in the sorted `values` that is not below `value`.
function bisect(values, value) {
  let low = 0, high = values.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] < value) low = middle + 1; else high = middle;
  }
  return low;
}

// With the points outside the range left blank, Plotly fits the y axis to those inside.
// A line keeps one more on each side, so that it runs to the edges.
function within({ x, y, mode }, [from, to]) {
  const isJoined = mode === "lines" && x[0] <= to && x.at(-1) >= from;
  const [before, after] = isJoined ? [bisect(x, from) - 1, bisect(x, to)] : [];
  return y.map((value, i) => (x[i] >= from && x[i] <= to) || i === before || i === after ? value : NaN);
}

const unescaped = label => label.replace(/&(lt|gt|amp|#37);/g, (_, name) => ({ lt: "<", gt: ">", amp: "&", "#37": "%" })[name]);

class Chart {
  range = null;  // of the x axis, when zoomed

  constructor(box) {
    this.box = box;
    this.source = box.nextElementSibling.textContent;
    const { data, layout } = JSON.parse(this.source, unpacked);
    this.isLines = layout.hovermode === "x unified" && data.every(trace => trace.type === "scatter");
    this.isDated = this.isLines && layout.xaxis.type === "date";
    this.reset = element("button", { type: "button", className: "reset", hidden: true, onclick: () => this.zoom(null) }, "Reset zoom");
    this.controls = box.previousElementSibling;
    this.controls.append(this.reset);
    if (this.isDated) {
      const distinct = [...new Set(data.map(trace => trace.x))];
      this.times = Float64Array.from(new Set(distinct.flatMap(times => [...times]))).sort();
      this.isDaily = this.times.every(time => time % DAY === 0);
      this.tooltip = new Tooltip(this, data.some(trace => trace.stackgroup));
      if (box.parentElement.matches(".wide")) this.addPeriods();
    }
  }

  addPeriods() {
    const end = this.times.at(-1);
    for (const years of [1, 3, 5, 10].filter(years => end - years * YEAR > this.times[0])) {
      const onclick = () => this.zoom([end - years * YEAR, end]);
      this.controls.append(element("button", { type: "button", title: "Zoom to the latest years", onclick }, `${years}Y`));
    }
  }

  // Charts of dates move together, but for those that have nothing in the range.
  zoom(range) {
    for (const chart of this.isDated ? charts.filter(chart => chart.isDated) : [this]) {
      const misses = range && chart.isDated && (range[1] < chart.times[0] || range[0] > chart.times.at(-1));
      chart.range = misses ? null : range;
      chart.draw();
    }
  }

  figure() {
    const parsed = JSON.parse(this.source, unpacked);
    const { data, layout } = this.spec = root.classList.contains("dark") ? darkened(parsed) : parsed;
    const { xaxis = {} } = layout, width = this.box.clientWidth;
    const yaxes = Object.keys(layout).filter(key => key.startsWith("yaxis")).map(key => layout[key]);
    if (matchMedia("(pointer: coarse)").matches) layout.dragmode = false;  // a finger scrolls the page
    if (this.isLines) yaxes.forEach(axis => axis.fixedrange = true);
    if (this.isDated) layout.hovermode = false;
    if (this.times?.length > 1) xaxis.range ??= [this.times[0], this.times.at(-1)].map(dateText);
    if (this.range) {
      xaxis.range = this.isDated ? this.range.map(dateText) : [...this.range];
      if (this.isDaily && this.range[1] - this.range[0] < 8 * DAY) xaxis.dtick = DAY;
      for (const axis of yaxes) {
        for (const key of ["tickvals", "dtick", "range"]) delete axis[key];
        axis.nticks ??= 6;
      }
    }
    const traces = data.map((trace, i) => ({
      ...trace,
      visible: this.box.data?.[i].visible ?? trace.visible,
      ...xaxis.type === "date" && trace.x instanceof Float64Array && { x: asDates(trace.x) },
      ...this.isDated && trace.mode === "markers" && { cliponaxis: false },
      ...this.range && { y: within(trace, this.range) },
      ...trace.texttemplate && trace.z && width / trace.x.length < NARROWEST_LABELLED_CELL && { texttemplate: "", showscale: true },
    }));
    return { data: traces, layout: { ...layout, width } };
  }

  draw() {
    const { box } = this, isFirst = !box.data, { data, layout } = this.figure();
    const height = layout.height;
    Plotly.react(box, data, layout, { displayModeBar: false, doubleClick: false, showTips: false });
    // A legend of many rows adds to the chart's height, and takes none from the plot.
    const extra = Math.max((box.querySelector(".legend .bg")?.getBBox().height ?? 0) - 30, 0);
    box.style.height = `${height + extra}px`;
    if (extra) Plotly.relayout(box, { height: height + extra });
    this.reset.hidden = !this.range;
    this.tooltip?.hide();
    if (!isFirst) return;
    box.on("plotly_doubleclick", () => this.zoom(null));
    box.on("plotly_relayout", change => {
      if (!Object.keys(change).some(key => key.includes("axis.range"))) return;
      const axis = box._fullLayout.xaxis;
      if (this.isLines) this.zoom(axis.range.map(end => axis.r2c(end))); else this.reset.hidden = false;
    });
  }
}

// Plotly's own tooltip takes each line's nearest point, and so can mix dates.
class Tooltip {
  constructor(chart, isStack) {
    const { box, times } = chart;
    Object.assign(this, { chart, isStack, place: times.length - 1 });
    this.line = element("div", { className: "crosshair", hidden: true });
    this.panel = element("div", { className: "tooltip", role: "status", hidden: true });
    box.parentElement.append(this.line, this.panel);
    box.tabIndex = 0;
    box.onpointermove = box.onpointerdown = event => this.follow(event);
    box.onpointerleave = event => { if (event.pointerType === "mouse") this.hide(); };
    box.onblur = () => this.hide();
    box.onkeydown = event => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step) this.show(this.place + step);
    };
    if (isStack) this.addDateField();
  }

  addDateField() {
    const { chart } = this, { times } = chart;
    const [min, max] = [times[0], times.at(-1)].map(time => dateText(time).slice(0, 10));
    const field = element("input", { type: "date", min, max, value: max, ariaLabel: "Read the chart on a date" });
    field.oninput = () => {
      if (!field.value || !field.validity.valid) return;
      if (chart.range) chart.zoom(null);
      this.show(bisect(times, field.valueAsNumber + DAY) - 1);
    };
    field.onblur = () => this.hide();
    chart.controls.append(field);
  }

  follow(event) {
    const { box, times } = this.chart, axis = box._fullLayout?.xaxis;
    if (!axis) return;
    const time = axis.p2c(event.clientX - box.getBoundingClientRect().left - axis._offset);
    const next = bisect(times, time);
    this.show(time - times[next - 1] < times[next] - time ? next - 1 : next);
  }

  // Each shown line's value at exactly this time. A stack's long and short parts are one row.
  readings(time) {
    const rows = new Map();
    this.chart.spec.data.forEach((trace, number) => {
      const i = bisect(trace.x, time), drawn = this.chart.box._fullData[number];
      if (trace.hoverinfo === "skip" || drawn.visible !== true || trace.x[i] !== time || Number.isNaN(trace.y[i])) return;
      if (this.isStack && !trace.y[i]) return;
      const key = this.isStack ? trace.name : number, value = trace.y[i] + (rows.get(key)?.value ?? 0);
      const colour = [drawn.marker?.color, drawn.line?.color].find(colour => typeof colour === "string");
      rows.set(key, { name: unescaped([trace.name, trace.text?.[i]].filter(Boolean).join(": ")), colour, value, trace });
    });
    return this.isStack ? [...rows.values()].sort((a, b) => b.value - a.value) : [...rows.values()];
  }

  // A mark with a text of its own needs no number.
  format(value, { yaxis = "y", text }) {
    if (text) return "";
    const digits = this.chart.spec.layout[yaxis.replace("y", "yaxis")].hoverformat?.includes("%") ? { style: "percent", minimumFractionDigits: 2 }
      : Math.abs(value) >= 100 ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { maximumSignificantDigits: 5 };
    return value.toLocaleString("en-US", digits);
  }

  show(place) {
    const { box, times } = this.chart, { xaxis, _size: area } = box._fullLayout, { line, panel } = this;
    this.place = Math.min(Math.max(place, 0), times.length - 1);
    const time = times[this.place], offset = xaxis.c2p(time);
    if (!(offset >= -1 && offset <= xaxis._length + 1)) return this.hide();
    const rows = this.readings(time).map(({ name, colour, value, trace }) =>
      element("div", {}, element("i", { style: `background: ${colour}` }), name, element("b", {}, this.format(value, trace))));
    if (this.isStack && !rows.length) rows.push(element("div", {}, "Nothing held"));
    panel.replaceChildren(element("time", {}, dateText(time)), ...rows);
    line.hidden = panel.hidden = false;
    const x = xaxis._offset + offset, top = box.offsetTop + area.t;
    const left = x > box.clientWidth / 2 ? x - panel.offsetWidth - 12 : x + 12;
    line.style.cssText = `left: ${x}px; top: ${top}px; height: ${area.h}px`;
    panel.style.cssText = `left: ${Math.max(Math.min(left, box.clientWidth - panel.offsetWidth), 0)}px; top: ${top}px`;
  }

  hide() {
    this.line.hidden = this.panel.hidden = true;
  }
}

const charts = [...document.querySelectorAll(".plot")].map(box => new Chart(box));
