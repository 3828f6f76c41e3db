"use strict";

const STEP_MILLISECONDS = 700;
// Past these sizes, pods are drawn as dots, and alike pods as one with a count.
const MOST_NAMED_PODS = 48;
const MOST_ROOMY_NODES = 18;
const MOST_ALIKE_PODS = 12;
const HUES = [217, 28, 152, 285, 340, 187, 55, 255, 100, 5];
const PHASES = { ready: "ready", bound: "starting", pending: "Pending", terminating: "terminating" };

// Strings become text nodes, so names are never read as markup.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const groupKey = (group) => JSON.stringify([group.workload, group.revision, group.node, group.phase]);
const podCount = (groups) => groups.reduce((sum, group) => sum + group.count, 0);

const filtered = [...document.querySelectorAll("[data-workload]")];
const idOf = (subject) => subject.split(" in ")[0];

/** The ways to name a workload, shortest first: `web`, `shop/web` and `Deployment/shop/web`. */
function namesOf(id) {
  const parts = id.split("/");
  return [2, 1, 0].map((start) => parts.slice(start).join("/")).filter(Boolean);
}

/** Gives each workload the shortest name that no other has, here or in the overview. */
function shortNames(ids) {
  const known = new Set([...ids, ...filtered.map((part) => idOf(part.dataset.workload))]);
  const uses = groupBy([...known].flatMap(namesOf), String);
  return new Map(ids.map((id) => [id, namesOf(id).find((name) => uses.get(name).length === 1) ?? id]));
}

// A workload has one colour in every map of the page.
const hues = new Map();
function hueOf(workload) {
  if (!hues.has(workload)) hues.set(workload, HUES[hues.size % HUES.length]);
  return hues.get(workload);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return groups;
}

function pictureAfter(start, steps) {
  const nodes = new Map();
  const pods = new Map();
  for (const change of [start, ...steps]) {
    for (const node of change.nodes) nodes.set(node.name, node);
    for (const group of change.pods) {
      const key = groupKey(group);
      pods.set(key, { ...group, count: (pods.get(key)?.count ?? 0) + group.count });
    }
  }
  return { nodes, pods: [...pods.values()].filter((group) => group.count > 0) };
}

/** Draws the pictures of one run, with every node and colour in the same place throughout. */
class ClusterMap {
  constructor(root, { workload, start, trace }) {
    this.root = root;
    const last = pictureAfter(start, trace);
    const zoneOf = (node) => node.zone ?? "no zone";
    this.zones = [...groupBy(last.nodes.values(), zoneOf)].sort(([a], [b]) => a.localeCompare(b));
    const groups = [start, ...trace].flatMap((change) => change.pods);
    groups.sort((a, b) => (b.workload === workload) - (a.workload === workload));
    this.workloads = new Map();
    for (const [id, own] of groupBy(groups, (group) => group.workload)) {
      const revisions = [...new Set(own.map((group) => group.revision))].sort((a, b) => a - b);
      this.workloads.set(id, { order: this.workloads.size, revisions, hue: hueOf(id) });
    }
    this.names = shortNames([...this.workloads.keys()]);
    this.dense = last.nodes.size > MOST_ROOMY_NODES || podCount(last.pods) > MOST_NAMED_PODS;
    root.classList.toggle("dense", this.dense);
  }

  age({ workload, revision }) {
    const { revisions } = this.workloads.get(workload);
    if (revisions.length < 2) return "";
    return revision === revisions.at(-1) ? " new" : " old";
  }

  /** A step's text has only bare names, so this says which workloads are meant if the map has two of one name. */
  namesakesIn(step) {
    const ids = [...this.workloads.keys()];
    const isInStep = (id) => id === step.workload || step.pods.some((group) => group.workload === id);
    const hasNamesake = (id) => ids.some((other) => other !== id && namesOf(other)[0] === namesOf(id)[0]);
    return ids.filter((id) => isInStep(id) && hasNamesake(id)).map((id) => this.names.get(id));
  }

  pod(group, label) {
    const pod = element("span", `pod${this.age(group)}`, label);
    pod.style.setProperty("--hue", this.workloads.get(group.workload).hue);
    pod.dataset.phase = group.phase;
    pod.dataset.owner = group.workload;
    pod.title = `${group.workload}${this.age(group)}: ${PHASES[group.phase]}`;
    return pod;
  }

  pods(groups, step) {
    const arrived = new Map(step?.pods.map((group) => [groupKey(group), group.count]));
    const order = (group) => this.workloads.get(group.workload).order;
    const box = element("div", "pods");
    for (const group of groups.sort((a, b) => order(a) - order(b) || a.revision - b.revision)) {
      const name = this.dense ? "" : this.names.get(group.workload) + this.age(group);
      const labels = group.count > MOST_ALIKE_PODS ? [`${name} ×${group.count}`] : Array(group.count).fill(name);
      labels.forEach((label, index) => {
        const pod = box.appendChild(this.pod(group, label));
        pod.classList.toggle("changed", labels.length - index <= (arrived.get(groupKey(group)) ?? 0));
      });
    }
    return box;
  }

  legend() {
    const legend = element("div", "legend");
    const entry = (group, text) => legend.append(element("span", "", this.pod(group, ""), text));
    for (const [workload, { revisions }] of this.workloads) {
      for (const revision of this.dense ? revisions.slice(-2) : []) {
        const group = { workload, revision, phase: "ready" };
        entry(group, this.names.get(workload) + this.age(group));
      }
    }
    for (const [workload, { revisions }] of [...this.workloads].slice(0, 1)) {
      for (const [phase, text] of Object.entries(PHASES)) entry({ workload, revision: revisions.at(-1), phase }, text);
    }
    return legend;
  }

  draw(picture, step) {
    const byNode = groupBy(picture.pods, (group) => group.node);
    const zones = element("div", "zones");
    for (const [zone, members] of this.zones) {
      const nodes = element("div", "nodes");
      for (const { name } of members) {
        const status = picture.nodes.get(name)?.status ?? "absent";
        const title = element("h5", "", status === "ready" ? name : `${name} (${status})`);
        const node = element("div", `node ${status}`, title, this.pods(byNode.get(name) ?? [], step));
        node.title = title.textContent;
        node.classList.toggle("acting", step?.node === name);
        nodes.append(node);
      }
      const count = podCount(members.flatMap(({ name }) => byNode.get(name) ?? []));
      const total = element("span", "faint", count === 1 ? "1 pod" : `${count} pods`);
      zones.append(element("section", "zone", element("h4", "", element("span", "", zone), total), nodes));
    }
    const waiting = byNode.get(null) ?? [];
    const pending = element("div", "pending", element("h5", "", "Pending"), this.pods(waiting, step));
    pending.classList.toggle("occupied", waiting.length > 0);
    this.root.replaceChildren(zones, pending, this.legend());
  }
}

function startPlayer(player) {
  const find = (selector) => player.querySelector(selector);
  const run = JSON.parse(find("script").textContent);
  const map = new ClusterMap(find(".map"), run);
  if (!run.trace.length) return map.draw(pictureAfter(run.start, []));

  const [slider, play, list] = [find("input"), find(".play"), find(".steps")];
  const steps = [...list.querySelectorAll("button")];
  let position;
  let timer;

  function show(wanted) {
    position = slider.value = Math.max(0, Math.min(wanted, steps.length));
    map.draw(pictureAfter(run.start, run.trace.slice(0, position)), run.trace[position - 1]);
    find("output").value = `step ${position} of ${steps.length}`;
    // A button that is really disabled drops the focus.
    find(".back").ariaDisabled = position === 0;
    find(".next").ariaDisabled = position === steps.length;
    list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    const current = steps[position - 1];
    current?.setAttribute("aria-current", "step");
    slider.ariaValueText = current ? `${position}: ${current.lastChild.textContent}` : "the start";
    list.scrollTop = current ? current.offsetTop - list.clientHeight / 2 : 0;
  }

  function pauseAt(wanted) {
    timer = clearInterval(timer);
    play.textContent = "Play";
    show(wanted);
  }

  play.onclick = () => {
    if (timer) return pauseAt(position);
    if (position === steps.length) show(0);
    play.textContent = "Pause";
    timer = setInterval(() => (position + 1 < steps.length ? show : pauseAt)(position + 1), STEP_MILLISECONDS);
  };
  find(".back").onclick = () => pauseAt(position - 1);
  find(".next").onclick = () => pauseAt(position + 1);
  slider.oninput = () => pauseAt(slider.valueAsNumber);
  steps.forEach((step, index) => {
    const meant = map.namesakesIn(run.trace[index]);
    if (meant.length) step.lastChild.appendData(` (${meant.join(", ")})`);
    step.onclick = () => {
      pauseAt(index + 1);
      slider.focus({ preventScroll: true });
    };
  });
  player.onkeydown = (event) => {
    const [back, next] = [position - 1, position + 1];
    const moves = { ArrowLeft: back, ArrowUp: back, ArrowRight: next, ArrowDown: next, Home: 0, End: steps.length };
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    if (event.key in moves) pauseAt(moves[event.key]);
    else if (event.key === " " && event.target === slider) play.click();
    else return;
    event.preventDefault();
  };
  // The slider is the player's one tab stop, so Tab also leaves the player from a button that was clicked.
  player.addEventListener("focusin", ({ target }) => (slider.tabIndex = target === slider ? 0 : -1));
  player.addEventListener("focusout", () => (slider.tabIndex = 0));
  show(steps.length);
}

// A fleet's report can hold hundreds of maps, so each is drawn when its finding is first opened.
for (const player of document.querySelectorAll(".player")) {
  const finding = player.closest("details");
  if (!finding || finding.open) startPlayer(player);
  else finding.addEventListener("toggle", () => startPlayer(player), { once: true });
}

function openLinkedFinding(hash) {
  const finding = document.getElementById(hash.slice(1));
  if (finding instanceof HTMLDetailsElement) finding.open = true;
}
openLinkedFinding(location.hash);
for (const link of document.querySelectorAll("a.chip")) link.onclick = () => openLinkedFinding(link.hash);

const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

function wholeNamesOf(subject) {
  const id = idOf(subject).toLowerCase();
  return [...namesOf(id), id.split("/")[1] ?? id];
}

/** Whether a result has every word. A word that is a whole name, namespace, rule or level matches nothing longer. */
function matcher(filter) {
  const names = filtered.flatMap((part) => wholeNamesOf(part.dataset.workload));
  const whole = new Set([...names, ...wordsOf(filter.dataset.words)]);
  const wanted = wordsOf(filter.value);
  return (subject, words = "") => {
    const own = [subject.toLowerCase(), ...wholeNamesOf(subject), ...wordsOf(words)];
    return wanted.every((word) => own.some((one) => (whole.has(word) ? one === word : one.includes(word))));
  };
}

document.getElementById("filter")?.addEventListener("input", ({ target }) => {
  const matches = matcher(target);
  const resultsIn = (part) => [...part.querySelectorAll("[data-words]")].map((result) => result.dataset.words);
  const found = new Set(
    filtered.filter((part) => ["", ...resultsIn(part)].some((words) => matches(part.dataset.workload, words))),
  );
  // What shows no result, such as a count by zone, follows its workload.
  const subjects = new Set([...found].map((part) => part.dataset.workload));
  for (const part of filtered) {
    part.hidden = resultsIn(part).length ? !found.has(part) : !subjects.has(part.dataset.workload);
  }
  const nothing = `No workload or finding matches “${target.value.trim()}”.`;
  document.getElementById("no-match").textContent = found.size ? "" : nothing;
  // With many workloads colours repeat, so the filter also picks pods out on the cluster's map.
  const ids = new Set([...subjects].map(idOf));
  for (const pod of document.querySelectorAll("#deployed .pods .pod")) {
    pod.classList.toggle("dimmed", !ids.has(pod.dataset.owner) && !matches(pod.dataset.owner));
  }
});
