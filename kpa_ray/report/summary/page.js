// Answers reach the page as text nodes only, never as markup.
"use strict";
const sections = JSON.parse(document.getElementById("data").textContent);
const PAGE = 100;

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

function quote([id, text], start, end, remark) {
  const letters = Array.from(text); // positions count code points
  const part = (from, to) => letters.slice(from, to).join("");
  const marked = start < end ? [element("mark", part(start, end))] : [];
  const words = element("span", part(0, start), ...marked, part(end));
  words.dir = "auto";
  return element("li", words, element("small", `Answer ${id}${remark && ` · ${remark}`}`));
}

function showPaged(place, items, render) {
  const list = element("ul");
  const more = element("button", "Show more");
  list.className = "quotes";
  more.onclick = () => {
    const shown = list.children.length;
    list.append(...items.slice(shown, shown + PAGE).map(render));
    more.hidden = list.children.length === items.length;
  };
  more.click();
  place.replaceChildren(list, more);
}

for (const button of document.querySelectorAll("section button")) {
  const { answers, hits, unmatched } = sections[button.closest("section").dataset.section];
  const bar = button.closest("details");
  button.hidden = false;
  button.onclick = () => {
    const items = bar ? hits[bar.dataset.keyPoint] : unmatched.map((at) => [at, null, 0, 0]);
    showPaged(button.previousElementSibling, items, ([at, score, start, end, isDecided]) =>
      quote(answers[at], start, end, isDecided ? "decided by a person" : score === null ? "" : `score ${score.toFixed(2)}`),
    );
    button.remove();
  };
}

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
let index;

function buildIndex() {
  return sections.flatMap(({ answers, keyPoints, hits }) => {
    const rows = answers.map((answer) => ({ answer, text: folded(answer[1]), points: [] }));
    hits.forEach((own, point) => own.forEach(([at]) => rows[at].points.push(keyPoints[point])));
    return rows;
  });
}

const search = document.querySelector("search");
search.hidden = false;
search.querySelector("input").oninput = ({ target }) => {
  index ??= buildIndex();
  const words = folded(target.value).split(/\s+/).filter(Boolean);
  const found = words.length ? index.filter(({ text }) => words.every((w) => text.includes(w))) : [];
  search.querySelector("p").textContent = words.length
    ? `${found.length.toLocaleString("en")} of ${index.length.toLocaleString("en")} answers`
    : "";
  showPaged(document.getElementById("found"), found, ({ answer, points }) =>
    quote(answer, 0, 0, points.join(" · ") || "unmatched"),
  );
};

// On paper, a closed bar shows its first quotes.
addEventListener("beforeprint", () => {
  for (const bar of document.querySelectorAll("details:not([open])")) {
    bar.open = true;
    bar.classList.add("for-print");
  }
});
addEventListener("afterprint", () => {
  for (const bar of document.querySelectorAll(".for-print")) {
    bar.open = false;
    bar.classList.remove("for-print");
  }
});
