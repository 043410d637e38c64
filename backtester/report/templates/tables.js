// Tables never scroll sideways. One that is too wide takes the whole row, and then continues below.

const LONGEST_UNBROKEN = 24;  // letters of a cell; longer text may wrap
const MOST_PRINTED = 160;  // rows that paper gets unasked: every year, but not 200 trades

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

class Table {
  constructor(box) {
    this.box = box;
    this.whole = box.firstElementChild;
    for (const cell of this.whole.querySelectorAll("th, td")) {
      const text = cell.textContent, isLong = part => part.length > LONGEST_UNBROKEN;
      cell.classList.toggle("prose", isLong(text));
      cell.classList.toggle("long-word", text.split(" ").some(isLong));
      cell.classList.toggle("short", cell.scope === "row" && text.length <= LONGEST_UNBROKEN / 2);
    }
    if (box.dataset.shown) this.fold(Number(box.dataset.shown));
  }

  fold(shown) {
    const rows = [...this.whole.tBodies[0].rows], all = rows.length.toLocaleString("en-US");
    const button = element("button", { type: "button" });
    const note = element("p", { className: "caption" }, `The first ${shown} of ${all} rows.`);
    this.isFolded = true;
    this.showRows = printing => {
      const folded = this.isFolded && !(printing && rows.length <= MOST_PRINTED);
      rows.slice(shown).forEach(row => row.hidden = folded);
      note.hidden = !folded;
      button.textContent = folded ? "Show all" : "Show fewer";
    };
    button.onclick = () => { this.isFolded = !this.isFolded; this.fit(); };
    this.box.after(button, note);
  }

  fit(printing = false) {
    this.showRows?.(printing);
    const { box, whole } = this, figure = box.closest("figure");
    const overflows = () => box.scrollWidth > box.clientWidth + 1;
    box.replaceChildren(whole);
    if (overflows()) figure.classList.add("widened");
    const columns = whole.rows[0].cells.length - 1;
    for (let parts = 2; overflows() && parts <= columns; parts++) {
      const each = Math.ceil(columns / parts), count = Math.ceil(columns / each);
      box.replaceChildren(...Array.from({ length: count }, (_, part) => this.part(part * each, each)));
    }
  }

  // The rows' labels, and `count` columns after the first `skipped`.
  part(skipped, count) {
    const part = this.whole.cloneNode(true);
    for (const row of part.rows) {
      const [label, ...cells] = row.cells;
      row.replaceChildren(label, ...cells.slice(skipped, skipped + count));
    }
    return part;
  }
}

const tables = [...document.querySelectorAll(".table")].map(box => new Table(box));
