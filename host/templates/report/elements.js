"use strict";
// Every text from the report is set through textContent, so none of it can become markup.

const data = JSON.parse(document.getElementById("data").textContent);
const texts = data.texts;
const byId = (id) => document.getElementById(id);
const figure = (number) => number.toLocaleString("en");

function add(parent, tag, attributes = {}, text = "") {
  const namespace = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(namespace, tag));
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.textContent = text;
  return element;
}

/** Makes a row of buttons of which one is pressed, and returns a function that presses one. */
function choice(parent, options, choose) {
  const buttons = options.map((option) => add(parent, "button", { type: "button" }, option.label));
  const press = (chosen) => {
    buttons.forEach((button, place) => button.setAttribute("aria-pressed", place === chosen));
    choose(options[chosen]);
  };
  buttons.forEach((button, place) => button.addEventListener("click", () => press(place)));
  press(0);
  return press;
}

/** A button that stays in the order of focus while it has nothing to do. */
function pagerButton(button, turn) {
  button.addEventListener("click", () => button.ariaDisabled === "true" || turn());
  return (isIdle) => button.setAttribute("aria-disabled", isIdle);
}

/** Shows a list a page at a time, and returns a function that gives it another list. */
function pager(parent, size, draw) {
  const [status, previous, next] = parent.children;
  let items = [], first = 0;
  const [setPrevious, setNext] = [pagerButton(previous, () => show(first - size)), pagerButton(next, () => show(first + size))];
  function show(start) {
    first = start;
    const last = Math.min(first + size, items.length);
    draw(items.slice(first, last));
    status.textContent = last === 0 ? "Nothing matches." : `${figure(first + 1)} to ${figure(last)} of ${figure(items.length)}`;
    setPrevious(first === 0);
    setNext(last === items.length);
  }
  return (list) => {
    items = list;
    show(0);
  };
}

const wordsIn = (box) => box.value.toLowerCase().split(/\s+/).filter(Boolean);

