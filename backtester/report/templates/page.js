// Lays the page out when it opens, and again for a new width, a new theme or paper.

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const main = document.querySelector("main");
let isDark = prefersDark.matches, laidOutWidth, turn = 0;

async function layOut({ printing = false } = {}) {
  const ownTurn = ++turn;
  delete document.body.dataset.drawn;
  root.classList.toggle("printing", printing);
  root.classList.toggle("dark", isDark && !printing);
  laidOutWidth = main.clientWidth;
  main.querySelectorAll(".widened").forEach(figure => figure.classList.remove("widened"));
  tables.forEach(table => table.fit(printing));
  main.querySelectorAll(".items").forEach(widenLoneCharts);
  for (const chart of charts) {
    chart.draw();
    // A reader need not wait for the last chart, but a printer takes the page as it stands.
    if (!printing) await new Promise(resume => setTimeout(resume));
    if (turn !== ownTurn) return;
  }
  document.body.dataset.drawn = "all";
}

// Figures stand two abreast, so a chart with none beside it takes the whole row.
function widenLoneCharts(items) {
  const isHalf = figure => figure?.matches(":not(.wide, .widened)");
  for (let figure = items.firstElementChild; figure; figure = figure.nextElementSibling) {
    if (!isHalf(figure)) continue;
    if (isHalf(figure.nextElementSibling)) figure = figure.nextElementSibling;
    else if (figure.querySelector(".plot")) figure.classList.add("widened");
  }
}

function setTheme(dark) {
  isDark = dark;
  layOut();
}

function markContents() {
  const links = [...document.querySelectorAll("nav a")];
  const passed = links.filter(link => document.querySelector(link.hash).getBoundingClientRect().top < innerHeight / 4);
  links.forEach(link => link.ariaCurrent = link === passed.at(-1) ? "location" : null);
}

const isPrinting = () => root.classList.contains("printing");
document.getElementById("theme").onclick = () => setTheme(!isDark);
prefersDark.onchange = () => { if (!isPrinting() && prefersDark.matches !== isDark) setTheme(prefersDark.matches); };
addEventListener("resize", () => { if (!isPrinting() && main.clientWidth !== laidOutWidth) layOut(); });
addEventListener("beforeprint", () => layOut({ printing: true }));
addEventListener("afterprint", () => layOut());
addEventListener("scroll", markContents, { passive: true });
markContents();
layOut();
