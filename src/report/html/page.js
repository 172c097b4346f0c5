// Sorts, filters and folds the tables. The page is whole without it.
"use strict";

const FOLD_OVER = 64;
const ROWS_WHEN_FOLDED = 20;
const collator = new Intl.Collator("en", { numeric: true });

function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

// A number, a string, or null for an empty cell.
function sortKey(cell) {
  const value = cell.dataset.v ?? cell.dataset.o;
  if (value !== undefined) return Number(value);
  if (cell.textContent === "") return null;
  return cell.className === "n" ? Number(cell.textContent) : cell.textContent;
}

// Empty cells come last in both directions.
function compareKeys(a, b, direction) {
  if (a === null || b === null) return (a === null) - (b === null);
  return direction * (typeof a === "number" ? a - b : collator.compare(a, b));
}

class Table {
  constructor(table) {
    this.body = table.tBodies[0];
    this.rows = [...this.body.rows];
    this.headings = [...table.tHead.rows[0].cells];
    this.isFolded = this.rows.length > FOLD_OVER;
    if (this.rows.length < 2) return;
    for (const heading of this.headings) {
      heading.replaceChildren(element("button", { textContent: heading.textContent }));
      heading.addEventListener("click", () => this.sortBy(heading));
    }
    if (this.isFolded) this.addTools(table.parentNode);
  }

  addTools(frame) {
    this.filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter" });
    this.filter.addEventListener("input", () => this.show());
    this.count = element("span", { role: "status" });
    this.toggle = element("button");
    this.toggle.addEventListener("click", () => {
      this.isFolded = !this.isFolded;
      this.show();
    });
    const tools = element("p", { className: "tools" });
    tools.append(this.filter, this.count, this.toggle);
    frame.before(tools);
    this.show();
  }

  sortBy(heading) {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of this.headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const keys = new Map(this.rows.map((row) => [row, sortKey(row.cells[heading.cellIndex])]));
    this.rows.sort((a, b) => compareKeys(keys.get(a), keys.get(b), direction));
    this.show();
  }

  // All rows stay in the document, in their order; a browser lays out only those that show.
  show() {
    const wanted = this.filter?.value.trim().toLowerCase() ?? "";
    const matches = (row) => [...row.cells].some((c) => c.textContent.toLowerCase().includes(wanted));
    const limit = this.isFolded ? ROWS_WHEN_FOLDED : Infinity;
    const sorted = document.createDocumentFragment();
    let found = 0;
    this.body.replaceChildren();
    for (const row of this.rows) {
      row.hidden = (wanted !== "" && !matches(row)) || ++found > limit;
      sorted.append(row);
    }
    this.body.append(sorted);
    if (!this.filter) return;
    this.count.textContent = `Showing ${Math.min(found, limit)} of ${found}`;
    this.toggle.textContent = this.isFolded ? "Show all" : "Show fewer";
    this.toggle.hidden = found <= ROWS_WHEN_FOLDED;
  }
}

// Nothing on paper can be unfolded.
function unfoldForPrinting() {
  const closed = document.querySelectorAll("details:not([open])");
  for (const details of closed) details.open = true;
  addEventListener("afterprint", () => closed.forEach((d) => (d.open = false)), { once: true });
}

document.documentElement.classList.add("loading");
addEventListener("beforeprint", unfoldForPrinting);
addEventListener("DOMContentLoaded", () => {
  for (const table of document.querySelectorAll(".table table")) new Table(table);
  document.documentElement.classList.remove("loading");
});
