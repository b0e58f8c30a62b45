// Draws the page's charts and timelines, and follows its links.
"use strict";

const timelines = Array.from(document.querySelectorAll(".timeline"), (element) => new Timeline(element));

// Links are followed here, because in a notebook's frame a bare #id would load the notebook itself.
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  goTo(link.getAttribute("href").slice(1));
  const { line, place } = link.dataset;
  if (line) timelines.find(({ element }) => element.closest(link.getAttribute("href")))?.pick(line, place);
});

Promise.all([
  ...Array.from(document.querySelectorAll(".chart"), drawChart),
  ...timelines.map((timeline) => drawToFit(timeline.element, () => timeline.show())),
]).then(() => document.body.classList.add("drawn"));
