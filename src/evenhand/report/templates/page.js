// Sorting, filtering and copying for tables, and values for charts. A page reads without any of it.
// Text is only ever set with textContent, so users' text cannot become mark-up.
(() => {
  "use strict";

  const FEWEST_TO_SORT = 3;
  const FEWEST_TO_FILTER = 11;
  const MORE_ROWS = 500;
  const MOST_PRINTED = 1000;
  const NUMBER = /^[-+−]?[$€£]?(\d[\d,]*)?\.?\d+(e[-+]?\d+)?%?$/i;
  const INTERVAL = /^(\S+) \((\S+) to (\S+)\)$/;
  const alphabet = new Intl.Collator("en", { numeric: true });
  const count = (n) => n.toLocaleString("en");

  function element(name, properties, ...children) {
    const made = Object.assign(document.createElement(name), properties);
    made.append(...children);
    return made;
  }

  function button(text, onclick, className = "") {
    return element("button", { type: "button", className, onclick }, text);
  }

  // The number that a cell starts with, or NaN. "< 0.001" comes just before 0.001.
  function numberIn(text) {
    const first = text.replace(/^[<>≤≥] ?/, "").split(" ")[0].replace(/[*†×]+$/, "");
    if (!NUMBER.test(first)) return NaN;
    const value = Number(first.replace("−", "-").replace(/[,%$€£]/g, ""));
    return text.startsWith("<") ? value - Math.abs(value) * 1e-9 : value;
  }

  // Cells without a number, such as "undefined", come last in either direction.
  function sorted(rows, column, isFigure, direction) {
    const keyed = rows.map((row) => {
      const text = row.cells[column].textContent;
      return { row, text, value: isFigure || NUMBER.test(text) ? numberIn(text) : NaN };
    });
    keyed.sort((a, b) => {
      if (isNaN(a.value) !== isNaN(b.value)) return isNaN(a.value) ? 1 : -1;
      return direction * (isNaN(a.value) ? alphabet.compare(a.text, b.text) : a.value - b.value);
    });
    return keyed.map(({ row }) => row);
  }

  // A spreadsheet would run text that starts like a formula, unquote it, or read the group "1-5" as a date.
  function asText(text) {
    const line = text.replace(/\s+/g, " ").trim();
    const isFormula = /^[=+\-@"＝＋－＠]/.test(line) && !NUMBER.test(line);
    return isFormula || /^(\d{1,2}[-/]\d{1,2}|0\d+)$/.test(line) ? `'${line}` : line;
  }

  function asFigure(text) {
    return NUMBER.test(text) ? text.replace("−", "-").replaceAll(",", "") : asText(text);
  }

  // A value and the ends of its interval, all in the value's unit.
  function threeCells(text) {
    const found = INTERVAL.exec(text);
    if (!found) return [asFigure(text), "", ""];
    const [, value, ...ends] = found;
    const inUnit = (end) => (value.endsWith("%") && NUMBER.test(end) && !end.endsWith("%") ? `${end}%` : end);
    return [value, ...ends.map(inUnit)].map(asFigure);
  }

  function tabSeparated(names, rows, labels) {
    const texts = rows.map((row) => Array.from(row.cells, (cell) => cell.textContent));
    const split = names.map((_, i) => i >= labels && texts.some((cells) => INTERVAL.test(cells[i])));
    const header = names.flatMap((name, i) => (split[i] ? [name, `${name}, low`, `${name}, high`] : [name]));
    const copied = (text, i) => (split[i] ? threeCells(text) : [i < labels ? asText(text) : asFigure(text)]);
    const lines = [header.map(asText), ...texts.map((cells) => cells.flatMap(copied))];
    return lines.map((cells) => cells.join("\t")).join("\n") + "\n";
  }

  // The copy event needs no permission, so it also works in a file and in a notebook's frame.
  function copy(text) {
    const fill = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", fill);
    const done = document.execCommand("copy");
    document.removeEventListener("copy", fill);
    return done;
  }

  function equipTable(box) {
    const table = box.querySelector("table");
    const headers = Array.from(table.tHead.rows[0].cells);
    const names = headers.map((header) => header.textContent);
    const labels = Number(box.dataset.labels);
    const total = Number(box.dataset.rows);
    const firstRows = table.tBodies[0].rows.length;
    const rest = box.querySelector(".rest");
    rest?.remove();

    let original, ordered, matching, words;
    let most = firstRows;
    const status = element("span", { role: "status" });
    const search = element("input", { type: "search", placeholder: "Filter rows", oninput: filter });
    search.setAttribute("aria-label", `Filter the table of ${names.join(", ")}`);
    const more = button("Show more rows", () => show(most + MORE_ROWS), "more");

    // The rows are gathered on first use, so that a page with many long tables opens quickly.
    function gather() {
      if (original) return;
      original = Array.from(table.tBodies[0].rows);
      if (rest) original = original.concat(Array.from(restOf(rest).querySelectorAll("tbody tr")));
      ordered = matching = original;
    }

    function report(shown, matches) {
      const among = matches < total ? `${count(matches)} matching rows (${count(total)} in all)` : `${count(total)} rows`;
      const lack = shown < matches ? `Showing ${count(shown)} of ${among}` : `${count(matches)} of ${count(total)} rows match`;
      status.textContent = shown < total ? lack : "";
      if (shown === matches && document.activeElement === more) table.parentNode.focus({ preventScroll: true });
      more.hidden = shown === matches;
    }

    function show(rows) {
      gather();
      most = rows;
      const body = element("tbody");
      matching.slice(0, most).forEach((row) => body.append(row));
      table.tBodies[0].replaceWith(body);
      report(body.rows.length, matching.length);
    }

    function filter() {
      gather();
      const wordsOf = (row) => Array.from(row.cells, (cell) => cell.textContent).join("\n").toLowerCase();
      words ??= new Map(original.map((row) => [row, wordsOf(row)]));
      const wanted = search.value.toLowerCase().split(/\s+/);
      matching = ordered.filter((row) => wanted.every((word) => words.get(row).includes(word)));
      show(firstRows);
    }

    // Ascending, then descending, then as it was written.
    function sort(column) {
      gather();
      const next = { ascending: "descending", descending: null, null: "ascending" }[headers[column].ariaSort];
      headers.forEach((header, i) => (header.ariaSort = i === column ? next : null));
      ordered = next ? sorted(original, column, column >= labels, next === "ascending" ? 1 : -1) : original;
      filter();
    }

    function copyRows(event) {
      gather();
      const done = copy(tabSeparated(names, matching, labels));
      event.target.textContent = done ? `Copied ${count(matching.length)} of ${count(total)} rows` : "The browser refused to copy";
      event.target.onblur = () => (event.target.textContent = "Copy for a spreadsheet");
    }

    if (total >= FEWEST_TO_SORT) {
      headers.forEach((header, i) => names[i] && header.replaceChildren(button(names[i], () => sort(i))));
    }
    const copier = button("Copy for a spreadsheet", copyRows, "copy");
    copier.ariaLive = "polite";
    if (total >= FEWEST_TO_FILTER) box.prepend(element("div", { className: "tools above" }, search, status));
    table.parentNode.after(element("div", { className: "tools" }, more, copier));
    report(firstRows, total);

    let beforePrint = null;
    addEventListener("beforeprint", () => {
      if (!rest || beforePrint !== null || box.closest(".behind:not([open])")) return;
      beforePrint = most;
      show(Math.max(most, MOST_PRINTED));
    });
    addEventListener("afterprint", () => {
      if (beforePrint !== null) show(beforePrint);
      beforePrint = null;
    });
  }

  // A browser that runs scripts holds the content of <noscript> as text, which is the page's own escaped mark-up.
  function restOf(rest) {
    const unparsed = rest.querySelector("noscript");
    if (!unparsed || unparsed.firstElementChild) return rest;
    return new DOMParser().parseFromString(unparsed.textContent, "text/html");
  }

  // A chart is one stop for the Tab key, and the arrow keys move among its values.
  function equipChart(chart, tip) {
    const values = Array.from(chart.querySelectorAll(".value"));
    let pointed = null;

    function point(value) {
      pointed?.classList.remove("pointed");
      pointed = value;
      tip.hidden = !value;
      if (!value) return;
      value.classList.add("pointed");
      tip.textContent = value.ariaLabel;
      const page = tip.parentNode.getBoundingClientRect();
      const mark = (value.querySelector(".dot") ?? value).getBoundingClientRect();
      const centred = mark.left + mark.width / 2 - page.left - tip.offsetWidth / 2;
      tip.style.left = `clamp(4px, ${centred}px, 100% - ${tip.offsetWidth + 4}px)`;
      tip.style.top = `${mark.top - page.top - tip.offsetHeight - 8}px`;
    }

    function nearest(event) {
      const area = event.target.closest(".area, .row");
      let best = null;
      let least = Infinity;
      for (const value of area?.querySelectorAll(".value") ?? []) {
        const box = value.getBoundingClientRect();
        const distance = Math.hypot(box.x + box.width / 2 - event.clientX, (box.y + box.height / 2 - event.clientY) / 4);
        if (distance < least) [best, least] = [value, distance];
      }
      return best;
    }

    values.forEach((value, i) => {
      Object.assign(value, { role: "img", ariaLabel: value.title, tabIndex: i ? -1 : 0 });
      value.removeAttribute("title");
    });
    chart.onpointermove = (event) => point(nearest(event));
    chart.onpointerleave = () => point(null);
    chart.addEventListener("focusin", (event) => point(event.target));
    chart.addEventListener("focusout", () => point(null));
    chart.onkeydown = (event) => {
      const at = values.indexOf(event.target);
      const moves = { ArrowRight: at + 1, ArrowDown: at + 1, ArrowLeft: at - 1, ArrowUp: at - 1, Home: 0, End: values.length - 1 };
      if (event.key === "Escape") point(null);
      const next = values[moves[event.key]];
      if (!next) return;
      event.preventDefault();
      event.stopPropagation();
      event.target.tabIndex = -1;
      next.tabIndex = 0;
      next.focus();
    };
  }

  // A chart already shows its values, so its table is printed only if the reader opened it.
  function unfoldForPrint(report) {
    let opened = [];
    addEventListener("beforeprint", () => {
      opened = opened.concat(Array.from(report.querySelectorAll("details:not([open], .behind)")));
      opened.forEach((details) => (details.open = true));
    });
    addEventListener("afterprint", () => opened.splice(0).forEach((details) => (details.open = false)));
  }

  for (const report of document.querySelectorAll(".evenhand:not(.equipped)")) {
    report.classList.add("equipped");
    const tip = report.appendChild(element("div", { className: "tip", hidden: true, ariaHidden: "true" }));
    report.querySelectorAll(".table").forEach(equipTable);
    report.querySelectorAll(".chart").forEach((chart) => equipChart(chart, tip));
    report.querySelectorAll("nav a").forEach((link) => {
      link.onclick = () => document.querySelector(`details${link.hash}`)?.setAttribute("open", "");
    });
    unfoldForPrint(report);
  }
})();
